"""How much `PlayModule` plays, keeps and learns."""

from dataclasses import dataclass

from wayfox.networks.arguments import rebuildable

USUAL_ROUND, LEAST_ROUND = 1250, 100


@rebuildable
@dataclass(frozen=True)
class PlaySettings:
    """The `play.*` keys that the module reads.

    Attributes:
        steps: the environment steps to learn from, in all rounds and processes.
        memory: the latest steps that are kept.
        effort: multiplies the updates in each round.
        pictures_only: ignore any position and goal in the observation.
        random: a control, which is evaluated with random actions.
        rounds: how many rounds share the steps. There are fewer if they would be very short.
    """

    steps: int = 10_000
    memory: int = 50_000
    effort: float = 1.0
    pictures_only: bool = False
    random: bool = False
    rounds: int = 8

    def __post_init__(self) -> None:
        if self.steps < 0 or self.memory < LEAST_ROUND or not self.effort > 0 or self.rounds < 1:
            raise ValueError(
                f"steps must not be negative, memory is at least {LEAST_ROUND}, rounds at least 1,"
                " and effort above 0"
            )

    def round_steps(self, played: int) -> int:
        """How many steps the next round plays. The first, which is random, is kept short."""
        rounds = max(min(self.rounds, self.steps // LEAST_ROUND), 1)
        left, first = self.steps - played, min(self.steps // rounds, USUAL_ROUND)
        if rounds == 1 or not played:
            return left if rounds == 1 else first
        return left // max(round(left * (rounds - 1) / (self.steps - first)), 1)
