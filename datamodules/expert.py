"""The DataModule for imitating an expert on generated levels."""

from wayfox.datamodules.batching import level_chunks
from wayfox.datamodules.samples import ExpertSamples
from wayfox.datamodules.task import EVALUATED_TRAINING_LEVELS, TaskData
from wayfox.envs.demonstrated import LevelSplits


class ExpertData(TaskData):
    """The expert's trajectories. It keeps levels and paths only, and draws frames as needed.

    Args:
        splits: the training, validation and test trajectories.
        horizon: the number of cells in each sample's plan; None for all that remain.
        batch_size: as for `TaskData`, as are `seed` and `workers`.
    """

    def __init__(
        self,
        splits: LevelSplits,
        horizon: int | None = 2,
        batch_size: int = 32,
        seed: int = 0,
        workers: int = 0,
    ) -> None:
        trained_on = level_chunks("train", splits.train[:EVALUATED_TRAINING_LEVELS])
        val, test = level_chunks("val", splits.val), level_chunks("test", splits.test) + trained_on
        super().__init__(ExpertSamples(splits.train, horizon), val, test, batch_size, seed, workers)
