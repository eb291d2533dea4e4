"""Learn the rules for one effect from examples, one conjunction after another.

A conjunction grows by the condition with the best gain, as in Quinlan's FOIL, and then loses each
condition that it does not need. If it has no exception, each condition is then chosen again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wayfox.networks.rules.language import MEMORY, Condition, Features, as_table
from wayfox.networks.rules.looks import Bytes, Flags, Ints
from wayfox.networks.rules.machine import Floats, Table, hold
from wayfox.networks.rules.states import MANY
from wayfox.solvers.backends.compiling import compiled

Examples = NDArray[np.int32]
"""`[N, 3]`: a step's number, the rule's cell, and the agent's cell before the step."""

Conjunction = tuple[Condition, ...]

_SAMPLE = 800
"""The most examples of each label that the next condition is chosen on."""

_SIGNIFICANT = 8.0
"""A gain in log-likelihood that chance seldom gives the best of some thousand conditions."""

_TRUSTED = 12
"""A rule that has held so often, and never failed, is kept when the others are learned again."""

_FAR = 0.2
"""The cost of a feature that tells of the whole board, such as a count or an edge."""

_MOST_CONDITIONS, _MOST_RULES = 10, 96
_EQUAL, _UNEQUAL, _AT_MOST, _AT_LEAST = range(4)


class Covered(NamedTuple):
    """A conjunction, the examples in which the effect followed it, and the others."""

    conditions: Conjunction
    held: Examples
    failed: Examples


@dataclass(frozen=True)
class Induction:
    """What the rules of one effect are learned from.

    Attributes:
        steps: `[S, length]`.
        is_new: `[S]`, which of them the earlier rules were not learned from.
        allowed: the numbers of the features that are known in time.
        is_exact: whether the same state and action have always had the same result. A rule then
            has no exception, and may rest on one example. Otherwise it has a chance, and each of
            its conditions is significant.
        copies: how often one event may be among the steps, through its mirror images.
    """

    steps: Bytes
    is_new: Flags
    features: Features
    allowed: Ints
    is_exact: bool
    copies: int

    def cover(self, yes: Examples, no: Examples, earlier: Sequence[Conjunction]) -> list[Covered]:
        """Rules in order, for the examples in which the effect happened and for the others.

        The `earlier` rules are only counted again, unless they do worse on the new steps, or in an
        exact game make any mistake there.
        """
        found, missed, _ = self._counted(earlier, yes, no)
        wrong = np.concatenate([missed, *(min(each[1:], key=len) for each in found)])
        new, share = np.count_nonzero(self.is_new[wrong[:, 0]]), self.is_new.mean()
        if earlier and new * (1 - share) <= 1.5 * (len(wrong) - new) * share * (not self.is_exact):
            return found
        kept = [
            each.conditions for each in found if len(each.held) >= _TRUSTED > 99 * len(each.failed)
        ]
        (found, yes, no), is_exact = self._counted(kept, yes, no), self.is_exact
        while len(yes) and len(found) < _MOST_RULES:
            best = self._best_conjunction(yes, no, is_exact)
            (rule,), *left = self._counted([best], yes, no)
            if is_exact and (len(rule.failed) or len(rule.held) < min(3, len(yes) / 20)):
                is_exact = False  # Something that the state does not show decides it.
            elif not best and len(yes) < len(no) / 50:
                break
            else:
                yes, no = left
                found.append(rule)
        return found

    def _counted(
        self, rules: Sequence[Conjunction], yes: Examples, no: Examples
    ) -> tuple[list[Covered], Examples, Examples]:
        """The rules that hold somewhere, each on what earlier ones leave; and what all leave."""
        tables = [as_table(self.features, each) for each in rules]
        table, ends = (
            np.concatenate([as_table(self.features, []), *tables]),
            np.cumsum([0, *map(len, tables)]),
        )
        held, failed = (
            _parted(self.steps, self.features.addresses, table, ends, each) for each in (yes, no)
        )
        found = [Covered(*each) for each in zip(rules, held, failed, strict=False) if len(each[1])]
        return found, held[-1], failed[-1]

    def _best_conjunction(self, yes: Examples, no: Examples, is_exact: bool) -> Conjunction:
        """The try that explains the most for its length. Memory is the last resort."""
        sources = np.array([each.source for each in self.features.names])[self.allowed]
        present, merits = self.allowed[~np.isin(sources, MEMORY)], {}
        tries = [(1.0, False), (2.0, False), (1.0, True), (0.5, False)][: 4 - is_exact]
        if not is_exact and len(no) > len(self.steps):
            del tries[2:]  # Among so many cells, more tries take long.

        def best_with(grown: Iterable[Conjunction]) -> Conjunction:
            for each in dict.fromkeys(grown):
                conditions, held, failed = self._prune(each, yes, no, is_exact)
                length = 0.5 + sum(map(self._cost, conditions))
                merit = held * (held / (held + failed)) ** 16 / length
                merits[conditions] = (is_exact and not failed, merit, held, failed)
            return max(merits, key=merits.__getitem__)

        for allowed in [present, self.allowed][: 1 + (len(present) < len(sources))]:
            best = best_with(self._grow(yes, no, allowed, is_exact, *each) for each in tries)
            *_, held, failed = merits[best]
            if not failed and held >= min(len(yes), max(_TRUSTED, len(yes) / 20)):
                break
        # An early condition may have won by excluding examples that later ones exclude anyway.
        near = allowed[self.features.costs[allowed] < _FAR]
        for condition in best if merits[best][0] else ():
            if condition in best and len(rest := tuple(e for e in best if e != condition)):
                left = self._counted([rest], yes, no)[0][0]
                again = rest + self._grow(left.held, left.failed, near, is_exact, 2.0, False)
                best = best_with([again[:_MOST_CONDITIONS]])
        return best

    def _grow(
        self,
        yes: Examples,
        no: Examples,
        given: Ints,
        is_exact: bool,
        power: float,
        from_agent: bool,
    ) -> Conjunction:
        """A higher `power` prefers conditions that keep more of the positive examples.

        If it starts `from_agent`, the first condition says where the agent is.
        """
        features, names = self.features, list(self.features.names)
        conditions: list[Condition] = []
        by_cell = np.ascontiguousarray(features.addresses[given].T)
        sure, least = None, -1.0 if is_exact else _SIGNIFICANT * self.copies
        while len(no) and len(conditions) < (
            _MOST_CONDITIONS if sure is None else max(sure + 1, 2)
        ):
            is_forced, allowed = from_agent and not conditions, given
            if is_forced:
                sources = np.array([names[each].source for each in allowed])
                allowed = allowed[sources == ("standing" if "standing" in sources else "landing")]
            places = features.addresses[allowed].T.copy() if is_forced else by_cell
            arguments = self.steps, places, features.from_agent[allowed], features.most[allowed]
            counts = _histogram(*arguments, yes), _histogram(*arguments, no), len(yes), len(no)
            about = features.costs[allowed], features.most[allowed], features.is_ordered[allowed]
            strong, lossless = _best_conditions(*counts, *about, power, least, is_forced)
            if sure is None and strong[0] < 0:
                sure = len(conditions)
            index, kind, value = (strong if sure is None else lossless).tolist()
            if index < 0:
                break
            low, high = 0 if kind == _AT_MOST else value, MANY if kind == _AT_LEAST else value
            conditions.append(Condition(names[allowed[index]], low, high, kind == _UNEQUAL))
            _, yes, no = self._counted([(conditions[-1],)], yes, no)[0][0]
        # Conditions that are not significant stay only if they leave no exception.
        return tuple(conditions[:sure] if len(no) else conditions)

    def _prune(
        self, grown: Conjunction, yes: Examples, no: Examples, is_exact: bool
    ) -> tuple[Conjunction, int, int]:
        """The conjunction without what it does not need, and how often it holds and fails."""
        table, sets = as_table(self.features, grown), np.arange(2 ** len(grown))
        counts = np.stack(
            [_failures(self.steps, self.features.addresses, table, each) for each in (yes, no)]
        )
        kept = list(range(len(grown)))
        while True:
            failing, spare = sets & sum(1 << each for each in kept), {}
            p, n = counts[:, failing == 0].sum(axis=1).tolist()
            for each in kept:
                more_p, more_n = counts[:, failing == 1 << each].sum(axis=1).tolist()
                is_needed = more_n > 0
                if n and not is_exact:
                    is_needed = more_p * n < p * more_n
                    is_needed &= (
                        _evidence(p, n, p + more_p, n + more_n) > _SIGNIFICANT * self.copies / 2
                    )
                if not is_needed:
                    spare[each] = more_p + self._cost(grown[each])
            if not spare:
                return tuple(grown[each] for each in kept), p, n
            kept.remove(max(spare, key=spare.__getitem__))

    def _cost(self, condition: Condition) -> float:
        cost = self.features.costs[self.features.names[condition.feature]]
        is_memory = condition.feature.source in MEMORY
        return float(0.3 + cost + 0.03 * condition.is_negated + 0.5 * is_memory)


@compiled
def _best_conditions(
    yes: Ints, no: Ints, all_yes: int, all_no: int, costs: Floats, most: Ints,
    is_ordered: Flags, power: float, least: float, is_forced: bool,
) -> Ints:  # fmt: skip
    """`[2, 3]`: the best condition with the `least` evidence, and the best that keeps all `yes`.

    Each is a feature's index or -1, a kind and a value. `yes` and `no` are the `[F, V]` histograms
    of samples from `all_yes` and `all_no` examples.
    """
    found, gains = np.full((2, 3), -1), np.zeros(2)
    size_yes, size_no = yes[0].sum(), no[0].sum()
    odds, unseen = all_no * size_yes / (size_no * all_yes), 0.5 * (size_no < all_no)
    for index in range(len(yes)):
        below_yes = below_no = 0
        for value in range(int(is_forced), most[index] + 1):
            for kind in range(1 if is_forced else 4 if is_ordered[index] else 2):
                p, n = yes[index, value], no[index, value]
                if kind == _UNEQUAL:
                    p, n = size_yes - p, size_no - n
                elif kind == _AT_MOST:
                    p, n = below_yes + p, below_no + n
                elif kind == _AT_LEAST:
                    p, n = size_yes - below_yes, size_no - below_no
                is_clipped = is_ordered[index] and kind < _AT_MOST and value == most[index]
                if is_clipped or p * size_no <= n * size_yes:
                    continue
                gain = np.log(p / (p + odds * (n + unseen)) * (1 + all_no / all_yes))
                gain *= (p / size_yes) ** power / (1 + costs[index] + 0.03 * (kind != _EQUAL))
                if gain > gains[0] and (least < 0 or _evidence(p, n, size_yes, size_no) > least):
                    gains[0], found[0, 0], found[0, 1], found[0, 2] = gain, index, kind, value
                if gain > gains[1] and p == size_yes:
                    gains[1], found[1, 0], found[1, 1], found[1, 2] = gain, index, kind, value
            below_yes, below_no = below_yes + yes[index, value], below_no + no[index, value]
    return found


@compiled
def _evidence(p: int, n: int, all_p: int, all_n: int) -> float:
    """The gain in log-likelihood from telling `p` positive and `n` negative examples from all."""
    total = 0.0
    for sign, yes, no in ((1, p, n), (1, all_p - p, all_n - n), (-1, all_p, all_n)):
        size = max(yes + no, 1)
        total += sign * (yes * np.log(max(yes, 1) / size) + no * np.log(max(no, 1) / size))
    return total


@compiled
def _histogram(
    steps: Bytes, places: Table, from_agent: Flags, most: Ints, examples: Examples
) -> Ints:
    """`[F, V]`, over examples that are spread through all of them, with no regular stride.

    `places` is `[H * W, F]`, the features' addresses.
    """
    counts, size = np.zeros((len(most), most.max() + 1), np.int32), min(len(examples), _SAMPLE)
    for number in range(size):
        first, last = number * len(examples) // size, (number + 1) * len(examples) // size
        row = examples[first + (number * 2654435761 >> 7) % (last - first)]
        step, own, agents = steps[row[0]], places[row[1]], places[row[2]]
        for index in range(np.uint32(len(most))):
            value = step[np.uint32(agents[index] if from_agent[index] else own[index])]
            counts[index, np.uint32(min(value, most[index]))] += 1
    return counts


@compiled
def _failures(steps: Bytes, addresses: Table, table: Table, examples: Examples) -> Ints:
    """`[2 ** T]`, how many examples fail each set of the T conditions."""
    counts = np.zeros(1 << len(table), np.int64)
    for number in range(len(examples)):
        failed, step = 0, steps[examples[number, 0]]
        cell, agent = examples[number, 1], examples[number, 2]
        for test in range(len(table)):
            failed |= (not hold(table, addresses, step, test, test + 1, cell, agent)) << test
        counts[failed] += 1
    return counts


@compiled
def _parted(
    steps: Bytes, addresses: Table, table: Table, ends: Ints, examples: Examples
) -> list[Examples]:
    """The examples by the first rule that they pass, and then the rest. `ends` parts `table`."""
    firsts, sizes = np.empty(len(examples), np.uint8), np.zeros(len(ends), np.int64)
    for number in range(len(examples)):
        rule, step = 0, steps[examples[number, 0]]
        cell, agent = examples[number, 1], examples[number, 2]
        while rule < len(ends) - 1 and not hold(
            table, addresses, step, ends[rule], ends[rule + 1], cell, agent
        ):
            rule += 1
        firsts[number] = rule
        sizes[rule] += 1
    places, ordered = np.cumsum(sizes) - sizes, np.empty_like(examples)
    for number in range(len(examples)):
        for column in range(3):
            ordered[places[firsts[number]], column] = examples[number, column]
        places[firsts[number]] += 1
    return [ordered[places[rule] - sizes[rule] : places[rule]] for rule in range(len(ends))]
