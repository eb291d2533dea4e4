"""Why a level, a demonstration or an environment cannot be used. These need no torch."""


class LevelError(ValueError):
    """A level is malformed or cannot be won, or the levels asked for do not exist."""


class DemonstrationError(ValueError):
    """A folder or file of demonstrations cannot be used. The message names it and the cause."""


class EnvError(ValueError):
    """An environment broke Gymnasium's contract. The message names it, the step and the cause."""
