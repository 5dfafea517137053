"""Arrays in few bytes: small integers, sets of places, and values that vary smoothly over a grid."""

import numpy as np

from agents.arrays import Flags, Floats, Integers
from agents.inference.tiles import Tiles
from agents.protocol.bits import numbers_in, set_of
from agents.protocol.codec import Reader, varint
from agents.protocol.wire import require

MOST_PASSES = 4
LARGEST = 2.0**46  # steps; its fourth differences still fit a double's 53 bits
DOUBLES = MOST_PASSES + 1  # in place of a number of passes, where values are too large for steps
_ORDERS, _PLACES = np.arange(16)[:, None], np.arange(54)
_NIBBLES = _ORDERS >> np.arange(3, -1, -1) & 1


def pack_integers(numbers: Integers, shifts: Integers | int = 0) -> bytes:
    """Numbers ≥ 0 in the exponential Golomb code (Teuhola, 1978) of the order k that is shortest for them.

    u + 2ᵏ has b + 1 bits. It goes as b − k in unary, and its lower b bits. All the unary parts come first, so
    that neither end needs a loop. `shifts` adds to k for numbers that are known to be longer than others.
    """
    if not len(numbers):
        return b""
    orders = np.maximum(_ORDERS + shifts, 0)
    raised = numbers + (1 << orders)
    lengths = np.frexp(raised)[1]
    zeros = lengths - orders
    order = int((lengths + zeros).sum(axis=1).argmin())
    ends, lengths = zeros[order].cumsum() + 3, lengths[order] - 1
    places = _PLACES[: lengths.max()]
    lower = (raised[order, :, None] >> places & 1)[places < lengths[:, None]]
    bits = np.zeros(ends[-1] + 1 + len(lower), np.uint8)
    bits[:4], bits[ends], bits[ends[-1] + 1 :] = _NIBBLES[order], 1, lower
    return np.packbits(bits).tobytes()


def unpack_integers(reader: Reader, count: int, shifts: Integers | int = 0) -> Integers:
    if not count:
        return np.empty(0, np.int64)
    bits = np.unpackbits(np.frombuffer(reader.data, np.uint8, offset=reader.place))
    ends = bits[4:].nonzero()[0][:count] + 1
    require(len(ends) == count, "too few numbers")
    order = np.maximum((reader.data[reader.place] >> 4) + shifts, 0)
    lengths = ends + (order - 1)
    lengths[1:] -= ends[:-1]
    require((longest := lengths.max()) < len(_PLACES), "too large a number")
    places, start = _PLACES[:longest], 4 + int(ends[-1])
    given = places < lengths[:, None]
    end = start + int(np.count_nonzero(given))
    reader.take((end + 7) // 8)
    lower = np.zeros(given.shape, np.int64)
    lower[given] = bits[start:end]
    numbers: Integers = lower @ (1 << places) + (1 << lengths) - (1 << order)
    return numbers


def folded(signed: Integers) -> Integers:
    """0, −1, 1, −2, … as 0, 1, 2, 3, …"""
    return signed << 1 ^ signed >> 63


def unfolded(numbers: Integers) -> Integers:
    return numbers >> 1 ^ -(numbers & 1)


def pack_flags(flags: Flags) -> bytes:
    """As the lengths of its runs, from a run of true ones. The last is implied, so all true is one byte."""
    (edges,) = (flags != np.concatenate([[True], flags[:-1]])).nonzero()
    edges[1:] -= edges[:-1] + 1
    return varint(len(edges)) + pack_integers(edges)


def unpack_flags(reader: Reader, count: int) -> Flags:
    require((runs := reader.varint()) <= count, "too many runs")
    if not runs:
        return np.ones(count, bool)
    edges = (np.minimum(unpack_integers(reader, runs), count) + 1).cumsum() - 1
    require(edges[-1] < count, "a run past the end")
    flips = np.zeros(count, bool)
    flips[edges] = True
    flags: Flags = ~np.logical_xor.accumulate(flips)
    return flags


def pack_tiles(tiles: Integers, count: int) -> bytes:
    chosen = np.zeros(count, bool)
    chosen[tiles] = True
    return pack_flags(chosen)


def unpack_tiles(reader: Reader, count: int) -> Integers:
    return unpack_flags(reader, count).nonzero()[0]


def pack_set(tiles: int, tiling: Tiles) -> bytes:
    """All of them, which is the commonest set, take no bytes."""
    return b"" if tiles == tiling.everything else pack_tiles(numbers_in(tiles), tiling.count)


def unpack_set(data: bytes, tiling: Tiles) -> int:
    return set_of(unpack_tiles(Reader(data), tiling.count)) if data else tiling.everything


def pack_smooth(steps: Floats, ids: Integers, columns: int) -> bytes:
    """Whole numbers at these places of a grid, as differences along x and y in turn, while that helps."""
    if np.abs(steps).max(initial=0) > LARGEST:
        return varint(DOUBLES) + steps.astype("<f8").tobytes()
    orders = _orders(ids, columns)
    tries = np.empty((MOST_PASSES + 1, len(steps)))
    tries[0] = steps
    for passes in range(MOST_PASSES):
        order = orders[passes % 2]
        line = tries[passes, order]
        line[1:] -= line[:-1]
        tries[passes + 1, order] = line
    passes = int(np.log1p(np.abs(tries)).sum(axis=1).argmin())
    return varint(passes) + pack_integers(folded(tries[passes].astype(np.int64)))


def unpack_smooth(reader: Reader, ids: Integers, columns: int) -> Floats:
    require((passes := reader.varint()) <= DOUBLES, "too many passes")
    if passes == DOUBLES:
        doubles = np.frombuffer(reader.take(8 * len(ids)), "<f8")
        require((np.abs(doubles) < 1e150).all(), "a number is too large")
        return doubles
    steps, orders = unfolded(unpack_integers(reader, len(ids))).astype(float), _orders(ids, columns)
    for done in reversed(range(passes)):
        steps[orders[done % 2]] = steps[orders[done % 2]].cumsum()
    return steps


def _orders(ids: Integers, columns: int) -> tuple[Integers, Integers]:
    """Along the rows and along the columns, turning back at each end, so that few steps are long."""
    row, column = np.divmod(ids.astype(np.int64), columns)
    return np.lexsort((np.where(row & 1, -column, column), row)), np.lexsort((row, column))
