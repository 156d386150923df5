"""The two policies that ignore the readings."""

from collections.abc import Iterator

import numpy as np

from scheduler.columns import Array
from scheduler.policies.base import Context, Policy, Queue


class Sequential(Policy):
    """Round robin: polls the locations that were handed out longest ago, ties in row order."""

    name = "sequential"

    def scores(self, context: Context) -> Array:
        hand_outs = context.state.hand_outs
        return hand_outs.lists - hand_outs.last_list

    def queues(self, context: Context, scores: Array) -> Iterator[Queue]:
        """No queue for retries: a silent location comes round again by its score."""
        return iter(())


class Random(Policy):
    """Polls at random. The draw depends only on the network's seed and its count of lists."""

    name = "random"

    def scores(self, context: Context) -> Array:
        generator = np.random.default_rng(
            [context.state.settings.seed, context.state.hand_outs.lists]
        )
        return generator.random(len(context.idle))
