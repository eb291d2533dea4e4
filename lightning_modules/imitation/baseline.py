"""The baseline: imitate the expert's next action."""

from torch import Tensor
from torch.nn import functional

from wayfox.datamodules.samples import Batch, as_batch
from wayfox.lightning_modules.imitation.module import Imitation
from wayfox.networks import ReactivePolicy
from wayfox.networks.policies import first_action


class BaselineModule(Imitation):
    """Trains a `ReactivePolicy`."""

    model: ReactivePolicy

    def training_step(self, batch: Batch) -> Tensor:
        """Cross-entropy on the expert's action."""
        batch = as_batch(batch)
        logits = self.model.logits(batch.frames, batch.position, batch.goal)
        action = first_action(batch.expert, self.model.moves)
        loss = functional.cross_entropy(logits, action)
        agrees = logits.argmax(dim=1) == action
        self.log_dict({"train/loss": loss, "train/batch_first_move": agrees.float().mean()})
        return loss + self.endpoint_loss(batch.frames, batch.position, batch.goal)
