"""Every config key, with its type, default, range and meaning.

A key that is removed, or whose default changes what a stored run does, needs a row in `storing`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

JEWEL_HUNT = "wayfox/JewelHunt-v0"
VIDEOS = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv")

MAX_SIDE = 64
MAX_GRID = 256
MAX_HORIZON = 512
MAX_LEVELS = 1_000_000
MAX_SEED = 2**32 - 1

_CROP = ("top", "left", "height", "width")


class ConfigError(ValueError):
    """The user asked for something that cannot be done. The message names the key or file."""


@contextmanager
def refusing(prefix: str, *errors: type[Exception]) -> Iterator[None]:
    """Raise these errors, by default a `ValueError`, as a `ConfigError` with this `prefix`."""
    errors = errors or (ValueError,)
    try:
        yield
    except errors as error:
        raise ConfigError(f"{prefix}{getattr(error, 'strerror', None) or error}") from None


def key(
    default: Any,
    meaning: str,
    low: float | None = None,
    high: float | None = None,
    choices: tuple[str, ...] = (),
    parts: tuple[str, ...] = ("rows", "columns"),
) -> Any:
    """A config key. `low` and `high` are inclusive, and text must be one of any `choices`.

    A list of whole numbers has one for each of the `parts`.
    """
    metadata = {"meaning": meaning, "low": low, "high": high, "choices": choices, "parts": parts}
    if isinstance(default, dict | list):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Env:
    """The environment."""

    id: str | None = key(None, "a Gymnasium id; null is Jewel Hunt, or none with data.path")
    kwargs: dict[str, Any] = key({}, "arguments for gymnasium.make")
    height: int = key(5, "rows of Jewel Hunt's grid", 2, MAX_SIDE)
    width: int = key(10, "columns of Jewel Hunt's grid", 2, MAX_SIDE)
    no_reward: float = key(0.0, "the reward that counts as none", -1e9, 1e9)
    success: str | None = key(
        None,
        "terminated or truncated, if that ending is a win; reward, if any reward is",
        choices=("terminated", "truncated", "reward"),
    )
    pixels: bool | None = key(None, "observe what it renders; in play, null does if it must")
    repeat: int | None = key(None, "the frames that an action is held; null: 1, or found", 1, 1000)
    render: bool = key(True, "draw episodes in the report, if the environment can")


@dataclass(frozen=True)
class Data:
    """The expert's demonstrations."""

    path: str | None = key(None, "a folder of .npz episodes, in place of Jewel Hunt's expert")
    tracks: str | None = key(None, "a table of real tracks, or a folder of recordings")
    columns: dict[str, Any] = key({}, "that table's own names for frame, id, x and y")
    video: str | None = key(None, "the video that the table's tracks lie on")
    picture: str | None = key(None, "or one still picture, which leaves no time axis")
    grid: list[int] | None = key(None, "[rows, columns] over those episodes' pictures", 1, MAX_GRID)
    crop: list[int] | None = key(
        None, "in play, the board within the picture", 0, 10**5, parts=_CROP
    )
    channels_first: bool | None = key(None, "in play, whether a picture is [C, height, width]")
    moves: Any = key(None, "4, 8 or [[rows,columns],...]; null is 8 if the data has a diagonal")
    cell_pixels: int = key(8, "the side of a cell once their pictures are resized", 1, 32)
    channels: int | None = key(None, "those of one picture; null reads them from the data", 2, 32)
    footage: str | None = key(None, "a folder of episodes with no expert, to learn a forecast from")
    levels: int = key(1000, "training levels, with one trajectory each", 1, MAX_LEVELS)
    val_levels: int = key(200, "validation levels or episodes, to pick best.ckpt", 1, MAX_LEVELS)
    test_levels: int = key(1000, "test levels or episodes, played once at the end", 1, MAX_LEVELS)
    frames: int = key(2, "pictures that the network sees; 1 hides all motion", 1, 2)
    batch_size: int = key(32, "samples per batch and process", 1, 65_536)
    workers: int = key(0, "data-loader processes that draw the frames", 0, 256)


@dataclass(frozen=True)
class Network:
    """What is trained."""

    target: str = key("advection", "a built-in network, or your own as module:Name")
    kwargs: dict[str, Any] = key({}, "arguments for its constructor")


@dataclass(frozen=True)
class Loss:
    """NAP's loss."""

    target: str = key("hamming", "hamming, fenchel_young, or your own function as module:name")
    kwargs: dict[str, Any] = key({}, "further arguments for it")


@dataclass(frozen=True)
class Nap:
    """The neuro-algorithmic policy."""

    horizon: int | None = key(32, "steps in a plan; null for no time axis", 2, MAX_HORIZON)
    lam: float = key(0.625, "how far the loss shifts each sample's costs", 1e-6, 1e6)
    margin: float = key(0.2, "the cost margin, in training only; keep it below lam", 0, 1e6)
    goal_prior: bool = key(True, "add a fixed cost for being away from the goal")
    cost_to_go: float = key(0.5, "cost per cell between a plan's end and the goal", 0, 1e6)
    backend: str = key("auto", "the solver's: auto, host, torch or triton")
    endpoints: str = key(
        "given",
        "the position and the goal: given, or learned from pixels",
        choices=("given", "learned"),
    )
    loss: Loss = field(default_factory=Loss)


@dataclass(frozen=True)
class Forecast:
    """The two stages of `nap_forecast`: first the forecast, and then the costs."""

    share: float = key(0.8, "the share of the steps that train the forecast", 0, 1)
    symmetries: bool = key(True, "also learn the forecast from flipped and transposed clips")
    veto: bool = key(True, "also learn a cost from how a cell changes, from the present on")
    price_lr: float = key(0.01, "the costs' peak learning rate; 0 freezes them", 0, 100)
    solver_weight: float = key(0.1, "the weight of nap.loss in learning the costs", 0, 1e6)
    keep_prices: bool = key(True, "with init, take that run's costs as well as its forecast")
    greedy: bool = key(False, "a control: take the best next cell, and plan no further")


@dataclass(frozen=True)
class Play:
    """Learning from play. One step of the Trainer is one update, and one epoch is one round."""

    steps: int = key(10_000, "the environment steps to learn from, in all rounds", 0, 10**9)
    rounds: int = key(8, "how many rounds of play share those steps", 1, 10**6)
    memory: int = key(50_000, "the latest steps that are kept, in 1 GB at most", 100, 10**7)
    effort: float = key(1.0, "multiplies the updates in each round", 0.001, 1000)
    pictures_only: bool = key(False, "ignore any position and goal in the observation")
    discount: float = key(0.97, "what a reward is worth one step later", 0.01, 0.9999)
    caution: float = key(0.2, "what a death costs besides what it forfeits, in gains", 0, 100)
    greedy: bool = key(False, "a control: weigh the next step's risk, and later only lasting ones")
    random: bool = key(False, "a control: evaluate random actions")


@dataclass(frozen=True)
class Rules:
    """The search through the states that learned rules predict."""

    budget: int = key(2_000_000, "the most states that one search may expand", 1, 10**8)
    depth: int | None = key(None, "a control: the most steps that a search looks ahead", 1, 10_000)


@dataclass(frozen=True)
class RNet:
    """The reachability network. The keys after `smoothing` are for SPRL, which trains it online."""

    k: int = key(3, "rnet learns 'within k steps'; sprl's cost asks 'under k steps'", 1, 1000)
    positive_bias: int = key(5, "the next anchor is at most this far past a positive", 1, 1000)
    negative_bias: int = key(5, "a negative is at least this far past all positives", 1, 1000)
    smoothing: float = key(0.1, "label smoothing", 0, 0.49)
    lr: float = key(0.005, "the online learning rate", 1e-12, 100)
    batches: int = key(4, "online batches after each rollout", 1, 10_000)
    batch_size: int = key(256, "triplets in an online batch", 1, 65_536)
    memory: int = key(50_000, "the latest triplets that are kept, in 1 GB at most", 1, 10**7)
    convolutions: list[Any] = key([], "[channels, kernel, stride] of each, for pictures")


@dataclass(frozen=True)
class Ppo:
    """Proximal policy optimisation. One step of the Trainer is one rollout with its minibatches."""

    envs: int = key(64, "parallel environments per process", 1, 4096)
    rollout: int = key(32, "steps of each environment in a rollout", 1, 65_536)
    epochs: int = key(2, "passes over a rollout", 1, 1000)
    minibatches: int = key(4, "batches in a pass", 1, 4096)
    gamma: float = key(0.99, "the discount", 0, 1)
    gae_lambda: float = key(0.95, "how far advantages look ahead", 0, 1)
    clip: float = key(0.2, "the probability ratio is clipped this far from 1", 1e-6, 100)
    entropy: float = key(0.01, "the entropy's weight", 0, 100)
    value_weight: float = key(0.5, "the value loss's weight", 0, 100)
    max_grad_norm: float = key(0.5, "the gradient is clipped to this norm", 1e-6, 1e9)
    asynchronous: bool = key(False, "give each environment a process of its own")
    hidden: int = key(64, "the width of the actor's and the critic's layers", 1, 8192)
    standardise: bool = key(True, "centre and scale each entry of the observations")
    reward_clip: float | None = key(None, "bounds the reward that is trained on", 1e-9, 1e9)
    step_penalty: float = key(0.0, "a control: a share of the largest reward", 0, 1e6)
    count_bonus: float = key(0.0, "a control: added, divided by the root of the visits", 0, 1e6)
    recurrent: bool = key(False, "give the policy a GRU, which remembers the episode")
    spread: float | None = key(None, "Box actions' standard deviation; null learns it", 1e-6, 100)
    spread_rollouts: int = key(1, "the rollouts over which it goes there from 1", 1, 10**9)


@dataclass(frozen=True)
class Sprl:
    """The k-shortest-path cost, with k from `rnet.k`. It is scale-free if `lam` is null."""

    lam: float | None = key(None, "the published form's weight; null is scale-free", 0, 1e6)
    tolerance: int = key(1, "the steps that a window may waste", 0, 1000)
    exact: bool = key(False, "use the environment's BFS distances in place of RNet")
    bonus: float = key(0.0, "pay lam * (bonus - cost); the authors' code uses 0.5", 0, 1)
    budget: float | None = key(None, "a mean cost per step, for dual ascent on lam", 0, 1)
    dual_lr: float = key(0.001, "the rate of that ascent, once a rollout", 0, 1e6)
    beta: float = key(0.7, "scale-free: the cost's weight beside the advantage", 0, 100)
    barrier: float = key(0.06, "scale-free: keeps every action possible", 0, 100)
    imitation: float = key(1.0, "scale-free: the weight of imitating routes to a reward", 0, 100)
    fade: float = key(1.0, "scale-free: the share of all three that success removes", 0, 1)
    step_penalty: float = key(0.01, "scale-free: a share of the largest reward", 0, 100)
    memory: int = key(256, "scale-free: how many steps back a revisit is charged", 0, 10_000)


@dataclass(frozen=True)
class Optimizer:
    """AdamW, with a linear warm-up and then a cosine decay."""

    lr: float = key(0.01, "the peak learning rate", 1e-12, 100)
    weight_decay: float = key(0.0, "decoupled weight decay", 0, 100)
    schedule_steps: int | None = key(None, "the schedule's length; null fits the run", 1, 10**9)


@dataclass(frozen=True)
class Logger:
    """A Lightning logger to use besides CSV and TensorBoard."""

    target: str | None = key(None, "a further logger: wandb, mlflow, comet or module:Name")
    kwargs: dict[str, Any] = key({}, "arguments for its constructor")


@dataclass(frozen=True)
class Problem:
    """What a task asks of a planning policy. The task finds it out, so it is no key.

    Attributes:
        grid: rows and columns.
        channels: those of one picture.
        moves: 4, 8, or each move's offset in rows and columns.
        picture: the height and width of the task's own pictures, before they are resized.
            None if that is unknown, or if they have several sizes.
        actions: how many there are, if the policy learns what each does.
        view: in play, the fields of the `View` that turns an observation into that picture.
    """

    grid: tuple[int, int]
    channels: int
    moves: int | tuple[tuple[int, int], ...]
    picture: tuple[int, int] | None
    actions: int | None = None
    view: dict[str, Any] | None = None


_ONE_DEVICE = {"accelerator": "auto", "devices": 1}
_TRAINER = "arguments for Lightning's Trainer, by its own names"


@dataclass(frozen=True)
class Config:
    """What `train.py` takes."""

    experiment: str = key("nap", "the preset to start from")
    method: str = key("nap", "the one that the preset sets, or your own as module:Name")
    method_kwargs: dict[str, Any] = key({}, "arguments for your own method's recipe")
    seed: int = key(0, "picks the training levels, initial weights and batches", 0, MAX_SEED)
    out: str | None = key(None, "the run folder; null makes a new one under runs/")
    resume: str | None = key(None, "a run folder to continue; it needs no other key")
    init: str | None = key(None, "a run folder whose best weights this run starts from")
    trust_code: bool = key(False, "on resume, allow importing the module:Name code that it names")
    env: Env = field(default_factory=Env)
    data: Data = field(default_factory=Data)
    network: Network = field(default_factory=Network)
    nap: Nap = field(default_factory=Nap)
    forecast: Forecast = field(default_factory=Forecast)
    play: Play = field(default_factory=Play)
    rules: Rules = field(default_factory=Rules)
    rnet: RNet = field(default_factory=RNet)
    ppo: Ppo = field(default_factory=Ppo)
    sprl: Sprl = field(default_factory=Sprl)
    optimizer: Optimizer = field(default_factory=Optimizer)
    logger: Logger = field(default_factory=Logger)
    callbacks: list[Any] = key([], "Lightning callbacks, as a list of {target, kwargs}")
    trainer: dict[str, Any] = key(_ONE_DEVICE, _TRAINER)
    problem: Problem | None = None


EVALUATION_KEYS = (
    *("env.id", "env.kwargs", "env.height", "env.width", "data.path", "data.test_levels"),
    *("data.tracks", "data.columns", "data.video", "data.picture", "data.grid", "data.crop"),
    *("rules.budget", "rules.depth"),
)
"""The keys of a run that an evaluation may replace."""


@dataclass(frozen=True)
class EvaluationConfig:
    """What `evaluate.py` takes. `changes` holds those of the `EVALUATION_KEYS` that were given."""

    run: str | None = key(None, "the run folder to evaluate; required")
    checkpoint: str = key("best", "best or last")
    levels: str | None = key(None, "a levels file to play in place of the test levels")
    video: str | None = key(None, "a .gif or .mp4 file to write, of the first test episodes")
    out: str | None = key(None, "the folder for the results; null makes a new one under runs/")
    trust_code: bool = key(False, "allow importing the module:Name code that the run names")
    trainer: dict[str, Any] = key(_ONE_DEVICE, _TRAINER)
    changes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class SweepConfig:
    """What `sweep.py` takes, besides overrides for every run."""

    sweep: str | None = key(None, "a built-in sweep's name, or a YAML file; required")
    out: str | None = key(None, "the sweep's folder; null is runs/NAME")
    shard: str = key("1/1", "i/n runs every n-th cell, from the i-th; i counts from 1")
