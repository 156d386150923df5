"""The policies: each ranks the locations that the hand-out rules leave free."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from scheduler.beliefs import OVERDUE_CYCLES
from scheduler.columns import NO_ROWS, Array, Columns, Mask, Rows
from scheduler.evar import LARGEST, risk_term, top_k
from scheduler.handouts import SLACK, Holds
from scheduler.paper import PaperBeliefs
from scheduler.schedule import Ask, Reason

if TYPE_CHECKING:
    from scheduler.network import Network

FURTHEST_STANDING = 6.0
"""In the risk term, no reading counts as more than this many s from the network's centre."""

Queue = tuple[Reason, Rows]


@dataclass(slots=True)
class Turn:
    """What a policy may look at. Arrays have one entry a location, in order of registration."""

    network: Network
    ask: Ask
    cycle: float
    """Seconds in which round robin would read everything once."""
    idle: Array
    """Seconds since each location's last reading, Δt; about 1e18 before its first."""
    holds: Holds


class Policy:
    """Subclass this and define `scores`; define `learn` as well to keep beliefs of your own.

    >>> from scheduler import Network
    >>> class Stalest(Policy):
    ...     def scores(self, turn):
    ...         return turn.idle
    >>> network = Network(["dock", "roof"], policy=Stalest())
    >>> _ = network.observe("dock", 4.5, time=0)
    >>> network.schedule(at=60).locations
    ['roof']
    """

    name = "custom"
    reason: Reason = "baseline"
    memory: Columns | None = None
    """A table that the network grows, shrinks and saves along with its own."""

    def learn(self, row: int, value: float, time: float) -> None:
        """Sees each accepted reading. `row` is the location's place in every array."""

    def scores(self, turn: Turn) -> Array:
        """A finite score for every location; the highest are polled."""
        raise NotImplementedError(f"{type(self).__name__} must define scores(self, turn)")

    def informed(self, turn: Turn) -> bool:
        """Whether the accuracy bound holds."""
        return False

    def queues(self, turn: Turn, free: Mask, informed: bool) -> list[Queue]:
        """Free locations that go first whatever their score: queue by queue, longest wait first."""
        return [("retry", turn.holds.retry)]

    def choose(self, turn: Turn, scores: Array, free: Rows, taken: Rows, k: int) -> Rows:
        """Up to `k` of `free`, best first. `taken` are being polled anyway."""
        return top_k(scores, free, k)


class Sequential(Policy):
    """Round robin: longest since it was handed out, ties in order of registration."""

    name = "sequential"

    def scores(self, turn: Turn) -> Array:
        hand_outs = turn.network.hand_outs
        return hand_outs.turns - hand_outs.turn

    def queues(self, turn: Turn, free: Mask, informed: bool) -> list[Queue]:
        return []


class Random(Policy):
    """A uniform draw, fixed by the network's seed and the number of lists handed out."""

    name = "random"

    def scores(self, turn: Turn) -> Array:
        network = turn.network
        generator = np.random.default_rng([network.settings.seed, network.hand_outs.turns])
        return generator.random(len(turn.idle))


class _Paper(Policy):
    """Sequential until the accuracy bound holds for every location that answers."""

    reason: Reason = "evar"
    memory: PaperBeliefs

    def __init__(self) -> None:
        self.memory = PaperBeliefs()

    def learn(self, row: int, value: float, time: float) -> None:
        self.memory.learn(row, value, time)

    def informed(self, turn: Turn) -> bool:
        network = turn.network
        accurate = self._accurate(turn)
        left_out = network.hand_outs.silent(turn.ask.at, network.settings)
        left_out |= network.roster.enabled == 0
        return bool(accurate.any() and (accurate | left_out).all())

    def queues(self, turn: Turn, free: Mask, informed: bool) -> list[Queue]:
        return super().queues(turn, free, informed) if informed else []

    def scores(self, turn: Turn) -> Array:
        scores = self._predicted_gain(turn) + self.memory.risk_term(turn.network.settings.risk)
        return np.minimum(scores, LARGEST)

    def _accurate(self, turn: Turn) -> Mask:
        raise NotImplementedError

    def _predicted_gain(self, turn: Turn) -> Array:
        raise NotImplementedError


class PaperRaptor(_Paper):
    """Algorithm 2 of the paper."""

    name = "paper-raptor"

    def _accurate(self, turn: Turn) -> Mask:
        settings = turn.network.settings
        step = turn.network.hand_outs.gateways.step_of(turn.ask.gateway, settings.step_seconds)
        return self.memory.alpha * self.memory.exposure() * settings.accuracy**2 > step

    def _predicted_gain(self, turn: Turn) -> Array:
        beta = self.memory.exposure()
        rate = np.divide(self.memory.alpha, beta, out=np.zeros_like(beta), where=beta > 0)
        return rate * turn.idle + self.memory.last_gain


class PaperPig(_Paper):
    """Algorithm 1 of the paper."""

    name = "paper-pig"

    def _accurate(self, turn: Turn) -> Mask:
        return self.memory.alpha * turn.network.settings.accuracy > 1

    def _predicted_gain(self, turn: Turn) -> Array:
        return self.memory.alpha / np.maximum(self.memory.gains, 1)


class EvarRaptor(Policy):
    """The paper's loop on beliefs that track, with guards for a real network."""

    name = "evar-raptor"
    reason: Reason = "evar"

    def informed(self, turn: Turn) -> bool:
        return turn.network.beliefs.informed

    def scores(self, turn: Turn) -> Array:
        """λ·Δt·Δn + d·(m − m̄)/s + d²/2: equation 24, with Δn = Δt / cycle."""
        network = turn.network
        scores = turn.idle * turn.idle
        scores *= network.beliefs.rate
        if network.roster.uses("weight"):
            scores *= network.roster.weight
        scores *= 1 / network.beliefs.unit / network.beliefs.unit / turn.cycle
        if network.settings.risk:
            scores += self._risk_term(network)
        return scores

    def queues(self, turn: Turn, free: Mask, informed: bool) -> list[Queue]:
        network = turn.network
        patience = network.beliefs.patience
        due = turn.idle >= patience * (turn.cycle * SLACK)
        if uses_max_age := network.roster.uses("max_age_seconds"):
            due |= turn.idle >= network.roster.max_age_seconds * SLACK
        due &= free
        due[turn.holds.retry] = False
        rows = due.nonzero()[0]
        overdue = recheck = warming = NO_ROWS
        if len(rows):
            limit: Array | float = OVERDUE_CYCLES * turn.cycle if informed else np.inf
            if uses_max_age:
                limit = np.fmin(network.roster.max_age_seconds[rows], limit)
            read = network.beliefs.readings[rows] > 0
            late = read & (turn.idle[rows] >= limit * SLACK)
            doubted = read & ~late & (patience[rows] == 0)
            overdue, recheck, warming = rows[late], rows[doubted], rows[~(late | doubted)]
        if not informed:
            return [("overdue", overdue), ("retry", recheck), ("warm-up", free.nonzero()[0])]
        return [
            ("overdue", overdue),
            ("retry", recheck),
            ("retry", turn.holds.retry),
            ("warm-up", warming),
        ]

    @staticmethod
    def _risk_term(network: Network) -> Array:
        beliefs = network.beliefs
        furthest = FURTHEST_STANDING * beliefs.unit
        offset = np.clip(np.nan_to_num(beliefs.mean - beliefs.centre), -furthest, furthest)
        return risk_term(offset / beliefs.unit, 1.0, network.settings.risk)


class EvarField(EvarRaptor):
    """evar-raptor's guards, with a poll worth what it teaches about every location."""

    name = "evar-field"

    def choose(self, turn: Turn, scores: Array, free: Rows, taken: Rows, k: int) -> Rows:
        network = turn.network
        rows, gains = network.current_field().choose(
            network.roster.id.astype(np.int64),
            free,
            taken,
            network.roster.weight,
            k,
            turn.ask.at,
            bonus=self._risk_term(network) if network.settings.risk else None,
        )
        scores[rows] = gains
        return rows


POLICIES: dict[str, type[Policy]] = {
    policy.name: policy
    for policy in (EvarRaptor, EvarField, PaperRaptor, PaperPig, Sequential, Random)
}
