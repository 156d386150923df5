"""The two policies that ignore the readings."""

from collections.abc import Iterator

import numpy as np

from scheduler.columns import Array
from scheduler.policy import Policy, Queue, Turn


class Sequential(Policy):
    """Round robin: longest since it was handed out, ties in order of registration."""

    name = "sequential"

    def scores(self, turn: Turn) -> Array:
        hand_outs = turn.network.hand_outs
        return hand_outs.turns - hand_outs.turn

    def queues(self, turn: Turn, scores: Array) -> Iterator[Queue]:
        """None: a silent location is already the longest since it was handed out."""
        return iter(())


class Random(Policy):
    """A uniform draw, fixed by the network's seed and the number of lists handed out."""

    name = "random"

    def scores(self, turn: Turn) -> Array:
        network = turn.network
        generator = np.random.default_rng([network.settings.seed, network.hand_outs.turns])
        return generator.random(len(turn.idle))
