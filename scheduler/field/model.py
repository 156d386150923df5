"""The field model's face: routes each location to the block that models it."""

from typing import Self

import numpy as np

from scheduler.field import answers, choice
from scheduler.field.arrays import Array, Index, Mask
from scheduler.field.block import Block
from scheduler.field.storage import State, pack, unpack


class Field:
    """Estimates every location from the readings of a few, and says which to read next."""

    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._seats: dict[int, tuple[int, int]] = {}  # id -> block, row
        self._full = 0  # no block before this one has room
        self._routed: tuple[Index, list[tuple[Block, Index, Index]]] | None = None

    def learn(self, ids: Index, times: Array, values: Array, suspect: Mask) -> None:
        """Take in readings in arrival order. A NaN value forgets its location."""
        for location, time, value, doubted in zip(
            ids.tolist(), times.tolist(), values.tolist(), suspect.tolist(), strict=True
        ):
            if value != value:
                self._forget(location)
            else:
                number, row = self._seats.get(location) or self._seat(location)
                self._blocks[number].learn(row, time, value, doubted)

    def estimate(self, ids: Index, at: float) -> tuple[Array, Array, Array, Array]:
        """The estimate, its standard deviation and a 90% interval; NaN where never read."""
        answer = np.full((4, len(ids)), np.nan)
        for block, rows, positions in self._route(ids):
            answer[:, positions] = answers.estimates(block, at)[:, rows]
        return answer[0], answer[1], answer[2], answer[3]

    def choose(
        self,
        ids: Index,
        candidates: Index,
        taken: Index,
        weights: Array,
        k: int,
        at: float,
        bonus: Array | None = None,
        idle: Array | None = None,
    ) -> tuple[Index, Array]:
        """Up to k of `candidates` and their gains, each picked given `taken` and those before.

        `candidates` and `taken` index `ids`. `weights` says how much each location's error
        matters, and `bonus` is added to its gain. Locations never read come first. `idle` is how
        long each has gone unread by the caller's clock, for devices whose own runs fast.
        """
        offered, is_taken = np.full(len(ids), -np.inf), np.zeros(len(ids), bool)
        offered[candidates] = 0 if bonus is None else bonus[candidates]
        is_taken[taken] = True
        unread, groups = np.isfinite(offered), []
        for block, rows, positions in self._route(ids):
            if unread[positions].any():
                waits = None if idle is None else idle[positions]
                groups.append((answers.outlook(block, rows, at, waits), positions))
            unread[positions] = False
        picks = [(1.0, position) for position in unread.nonzero()[0][:k].tolist()]
        if groups:
            picks += choice.choose(groups, is_taken, weights, offered, k - len(picks))
        gains, positions = np.array(picks).reshape(-1, 2).T
        return positions.astype(np.int64), gains

    def state(self) -> State:
        """Copies of all that was learned."""
        return {"blocks": np.array([len(self._blocks)]), **pack(self._blocks)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The field that `state` was taken from."""
        field = cls()
        field._blocks = [Block() for _ in range(state["blocks"][0])]
        unpack(state, field._blocks)
        for number, block in enumerate(field._blocks):
            for row, location in enumerate(block.roster.ids.tolist()):
                if location >= 0:
                    field._seats[location] = number, row
        return field

    def _seat(self, location: int) -> tuple[int, int]:
        while True:
            if self._full == len(self._blocks):
                self._blocks.append(Block(self._full))
            block = self._blocks[self._full]
            if (block.roster.ids >= 0).sum() < block.tier.size:
                break
            self._full += 1
        self._seats[location] = self._full, block.roster.seat(location)
        self._routed = None
        return self._seats[location]

    def _forget(self, location: int) -> None:
        if location in self._seats:
            number, row = self._seats.pop(location)
            self._blocks[number].forget(row)
            self._blocks[number].roster.ids[row] = -1
            self._full, self._routed = min(self._full, number), None

    def _route(self, ids: Index) -> list[tuple[Block, Index, Index]]:
        """Each block that holds some of `ids`, with their rows there and positions in `ids`."""
        if self._routed is None or not np.array_equal(self._routed[0], ids):
            found: dict[int, list[tuple[int, int]]] = {}
            for position, location in enumerate(ids.tolist()):
                if seat := self._seats.get(location):
                    found.setdefault(seat[0], []).append((seat[1], position))
            columns = {number: np.array(pairs).T.copy() for number, pairs in sorted(found.items())}
            self._routed = ids.copy(), [(self._blocks[n], c[0], c[1]) for n, c in columns.items()]
        return self._routed[1]
