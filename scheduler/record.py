"""A quantity's kept readings at one moment, in time order.

A record never changes, so a query or an export can take its time while the network moves on. It is
held in blocks, and a changed record shares every block that the change did not touch.
"""

import bisect
import hashlib
import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from scheduler.readings import Readings
from scheduler.recent import Recent

BLOCK_BITS = 12
"""A block holds 2¹² readings on average."""
KEPT_DIGESTS = 16
"""A lineage remembers the digests of this many spans."""


class Block:
    """A run of readings, at least one, sorted by time and then by location."""

    def __init__(self, readings: Readings) -> None:
        self.readings = readings

    @classmethod
    def from_bytes(cls, stored: bytes, name: str) -> Self:
        """The block that was stored under this digest."""
        block = cls(Readings.from_bytes(stored))
        block.digest = name
        return block

    @cached_property
    def digest(self) -> str:
        """A hash of the readings. It names the block in storage, so no block is stored twice."""
        return digest(self.readings.to_bytes())

    @cached_property
    def highest_id(self) -> int:
        """The highest location id among its readings."""
        return int(self.readings.id.max())


class Record:
    """Readings sorted by time and then by location, with at most one for each location and time.

    >>> record = Record().merged(Readings.of(ids=[0, 0, 0], times=[60, 0, 60], values=[2, 1, 9]))
    >>> record.between(0, 60).value.tolist()
    [1.0, 2.0]
    """

    def __init__(self, blocks: Iterable[Block] = (), dropped: int = 0) -> None:
        self.blocks = tuple(blocks)
        self.dropped = dropped
        """How many older readings have been dropped to keep the history within its limit."""
        self.lineage: Recent[str] = Recent(KEPT_DIGESTS)
        """Two records share this only if one is the other with later readings appended. A span then
        has the same readings in both, so it serves as a cache key, and holds the spans' digests."""
        self._is_continued = False
        self._starts = [0, *accumulate(len(block.readings) for block in self.blocks)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, span: slice) -> Readings:
        """The readings at these positions. The cost does not grow with the record."""
        start, stop, _ = span.indices(len(self))
        return Readings.join([block.readings for block in self.spanning(start, stop)])

    @property
    def since(self) -> float:
        """The time of the oldest reading; NaN if there is none."""
        return float(self.blocks[0].readings.time[0]) if self.blocks else math.nan

    @property
    def until(self) -> float:
        """The time of the newest reading; NaN if there is none."""
        return self.blocks[-1].readings.time.item(-1) if self.blocks else math.nan

    def position(self, time: float, side: Literal["left", "right"] = "left") -> int:
        """How many readings are before `time` or, with "right", not after it."""
        find = bisect.bisect_left if side == "left" else bisect.bisect_right
        index = find(self.blocks, time, key=lambda block: block.readings.time[-1])
        if index == len(self.blocks):
            return len(self)
        return self._starts[index] + int(self.blocks[index].readings.time.searchsorted(time, side))

    def between(self, since: float, until: float) -> Readings:
        """The readings from `since` to `until`, both included."""
        return self[self.position(since) : self.position(until, "right")]

    def spanning(self, start: int, stop: int) -> Iterator[Block]:
        """`self[start:stop]`, a block at a time. The first and last blocks are cut to fit."""
        index = bisect.bisect_right(self._starts, start) - 1
        while index < len(self.blocks) and max(first := self._starts[index], start) < stop:
            block, index = self.blocks[index], index + 1
            whole = start <= first and self._starts[index] <= stop
            yield block if whole else Block(block.readings[max(start - first, 0) : stop - first])

    def first(self, count: int) -> "Record":
        """The record as it was when it ended after `count` readings."""
        part = Record(self.spanning(0, count), self.dropped)
        part.lineage, part._is_continued = self.lineage, True
        return part

    def digest_of(self, start: int, stop: int) -> str:
        """A hash of `self[start:stop]`, as a cache key for what is worked out from those readings.

        It is only looked up while the record grows at its end. After any other change, such as a
        late reading, it is put together again from the blocks' own digests.
        """
        span = start, min(stop, len(self))
        if (found := self.lineage.get(span)) is None:
            found = digest("".join(block.digest for block in self.spanning(*span)).encode())
            self.lineage.put(span, found)
        return found

    def newest(
        self,
        ids: NDArray[np.uint32],
        until: float = math.inf,
        select: Callable[[Readings], Readings] = lambda readings: readings,
    ) -> Readings:
        """The last reading up to `until` of each location in `ids`, sorted by id.

        Only the readings that `select` returns are considered.
        """
        wanted = np.zeros(int(ids.max(initial=0)) + 2, np.bool_)
        wanted[ids] = True
        missing, stop, found = np.count_nonzero(wanted), self.position(until, "right"), []
        # Search backward in ever longer parts, until every location has been found.
        length = 4 * len(ids)
        while missing and stop > 0:
            part = select(self[max(stop - length, 0) : stop])[::-1]
            part = part[wanted.take(part.id, mode="clip")]
            found.append(part[np.unique(part.id, return_index=True)[1]])
            wanted[found[-1].id] = False
            missing, stop, length = missing - len(found[-1]), stop - length, 4 * length
        newest = Readings.join(found)
        return newest[newest.id.argsort()]

    def values_at(self, wanted: Readings) -> NDArray[np.float64]:
        """The kept value for the location and time of each of `wanted`; NaN where there is none."""
        values = np.full(len(wanted), np.nan)
        order, done = _keys(wanted).argsort(), 0
        for index, share in self._share_out(wanted[order]) if self.blocks else ():
            kept = self.blocks[index].readings
            start = kept.time.searchsorted(share.time[0])
            stop = kept.time.searchsorted(share.time[-1], "right")
            if start < stop:
                keys, sought = _keys(kept[start:stop]), _keys(share)
                rows = np.minimum(keys.searchsorted(sought), len(keys) - 1)
                same = keys[rows] == sought
                values[order[done : done + len(share)][same]] = kept.value[start + rows[same]]
            done += len(share)
        return values

    def merged(self, new: Readings, replace: bool = False) -> "Record":
        """This record with `new` added. A kept reading wins over a new one, unless `replace`."""
        if not len(new):
            return self
        new = _sorted_once(new[::-1] if replace else new)
        if not self.blocks:
            return Record(_cut(new), self.dropped)
        blocks = list(self.blocks)
        if _key(new, 0) > _key(blocks[-1].readings, -1):
            last = blocks.pop().readings
            longer = Record([*blocks, *_cut(Readings.join([last, new]), len(last))], self.dropped)
            if not self._is_continued:  # a second continuation may differ from the first
                longer.lineage, self._is_continued = self.lineage, True
            return longer
        shares = list(self._share_out(new))
        for index, share in reversed(shares):
            kept = blocks[index].readings
            both = _sorted_once(Readings.join([share, kept] if replace else [kept, share]))
            if replace or len(both) > len(kept):
                blocks[index : index + 1] = _cut(both)
        return Record(blocks, self.dropped)

    def without(
        self,
        unwanted: Callable[[Readings], NDArray[np.bool_]],
        since: float = -math.inf,
        until: float = math.inf,
    ) -> "Record":
        """This record without the readings from `since` to `until` that `unwanted` marks."""
        blocks: list[Block] = []
        for block in self.blocks:
            kept = block.readings
            if kept.time[0] <= until and since <= kept.time[-1]:
                gone = unwanted(kept) & (since <= kept.time) & (kept.time <= until)
                if gone.all():
                    continue
                if gone[0] and blocks:
                    # The reading that began this block is gone, so the rest join the block before,
                    # just as `_cut` would have placed them.
                    block = Block(Readings.join([blocks.pop().readings, kept[~gone]]))
                elif gone.any():
                    block = Block(kept[~gone])
            blocks.append(block)
        return Record(blocks, self.dropped)

    def _share_out(self, new: Readings) -> Iterator[tuple[int, Readings]]:
        """Splits sorted readings by the block that they fall in. Yields (block index, readings)."""
        start = 0
        while start < len(new):
            after = bisect.bisect_right(self.blocks, _key(new, start), lo=1, key=_first_key)
            stop = len(new)
            if after < len(self.blocks):
                limit = _first_key(self.blocks[after])
                stop = bisect.bisect_left(range(stop), limit, start, key=lambda row: _key(new, row))
            yield after - 1, new[start:stop]
            start = stop


def _key(readings: Readings, row: int) -> tuple[float, int]:
    return readings.time.item(row), readings.id.item(row)


def _first_key(block: Block) -> tuple[float, int]:
    return _key(block.readings, 0)


def _keys(readings: Readings) -> NDArray[np.complex128]:
    """Sort keys for (time, location), as complex numbers, which numpy sorts by real part first.

    One stable sort then orders both, and is quick on runs that are already sorted.
    """
    return np.asarray(readings.time + 1j * readings.id)


def _sorted_once(readings: Readings) -> Readings:
    """Sorts the readings. Where several share a location and a time, only the first is kept."""
    keys = _keys(readings)
    order = keys.argsort(kind="stable")
    keys = keys[order]
    return readings[order[np.concatenate([[True], keys[1:] != keys[:-1]])]]


def _cut(readings: Readings, first: int = 1) -> list[Block]:
    """Cuts sorted readings into blocks. No cut is made before row `first`.

    A block begins at each reading whose hash of time and location has a certain rare value. The
    blocks therefore depend on the readings alone, not on when they were merged, and every worker
    stores the same ones.
    """
    mixed = readings.time[first:].view(np.uint64) + readings.id[first:]
    for odd in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:  # from SplitMix64
        mixed ^= mixed >> np.uint64(30)
        mixed *= np.uint64(odd)
    starts = (mixed >> np.uint64(64 - BLOCK_BITS) == 1).nonzero()[0] + first
    if not len(starts):
        return [Block(readings)]
    # Copy each block's readings. A view would keep the whole array alive for the sake of one block.
    edges = pairwise([0, *starts.tolist(), len(readings)])
    return [Block(readings[np.arange(start, stop)]) for start, stop in edges]


def digest(content: bytes | memoryview) -> str:
    """A 128-bit hash of the content, in hexadecimal."""
    return hashlib.sha256(content).hexdigest()[:32]
