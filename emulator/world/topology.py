"""Links by horizontal distance, taken a block of rows at a time so that memory does not grow as n²."""

import math
from collections.abc import Iterator

import numpy as np

from agents.arrays import Floats, Integers
from agents.errors import InputError
from emulator.scenario import limits

PAIRS_AT_ONCE = 1_000_000


def tidy(pairs: Integers) -> Integers:
    """Each link once, as i < j, sorted."""
    least, most = np.sort(pairs.astype(np.int64), axis=1).T
    return np.column_stack(np.divmod(np.unique(least << 32 | most), 1 << 32))


def spanning_tree(positions: Floats) -> tuple[Integers, float]:
    """The minimum spanning tree by Prim's method, and the length of its longest link."""
    count = len(positions)
    nearest, distance = np.zeros(count, dtype=np.int64), np.full(count, np.inf)
    outside = np.ones(count, dtype=bool)
    newest, longest = 0, 0.0
    for _ in range(count - 1):
        outside[newest], distance[newest] = False, np.inf
        offered = _distances(positions[newest : newest + 1], positions)[0]
        closer = outside & (offered < distance)
        nearest[closer], distance[closer] = newest, offered[closer]
        newest = int(distance.argmin())
        longest = max(longest, float(distance[newest]))
    return np.column_stack([nearest[1:], np.arange(1, count)]), longest


def connecting_radius(positions: Floats) -> float:
    """The least radius of three significant digits that connects the sensors."""
    return round_up(spanning_tree(positions)[1])


def round_up(length: float) -> float:
    if not length:
        return 1.0
    power = math.floor(math.log10(length)) - 2
    return float(f"{math.ceil(length / 10.0**power * (1 - 1e-12))}e{power}")


def by_radius(positions: Floats, radius: float) -> Integers:
    found, total = [], 0
    for start, distances in _upper_triangle(positions):
        found.append(np.argwhere(distances <= radius * (1 + 1e-9)) + start)
        total += len(found[-1])
        _require_few(total, "radius")
    return np.concatenate(found)


def by_degree(positions: Floats, degree: float) -> Integers:
    """The minimum spanning tree, then the shortest other links, until the mean degree is reached."""
    count = len(positions)
    wanted = min(math.floor(degree * count / 2 + 0.5), count * (count - 1) // 2)
    _require_few(wanted, "degree")
    tree = tidy(spanning_tree(positions)[0])
    if (extra := wanted - len(tree)) <= 0:
        return tree
    pairs, lengths = np.empty((0, 2), dtype=np.int64), np.empty(0)
    for start, distances in _upper_triangle(positions):
        taken = tree[(tree[:, 0] >= start) & (tree[:, 0] < start + len(distances))] - start
        distances[taken[:, 0], taken[:, 1]] = np.inf
        rank = min(extra, distances.size) - 1
        short = (distances <= np.partition(distances, rank, axis=None)[rank]) & (distances < np.inf)
        pairs, lengths = np.vstack([pairs, np.argwhere(short) + start]), np.append(lengths, distances[short])
        shortest = lengths.argsort(kind="stable")[:extra]
        pairs, lengths = pairs[shortest], lengths[shortest]
    return tidy(np.vstack([tree, pairs]))


def cut_off(count: int, links: Integers) -> Integers:
    """The sensors outside the largest connected part."""
    parent = list(range(count))

    def root(node: int) -> int:
        while parent[node] != node:
            parent[node] = parent[parent[node]]
            node = parent[node]
        return node

    for one, other in links.tolist():
        parent[root(other)] = root(one)
    part = np.array([root(node) for node in range(count)])
    return np.flatnonzero(part != np.bincount(part).argmax())


def _distances(some: Floats, others: Floats) -> Floats:
    distances: Floats = np.sqrt(sum(np.square(some[:, [axis]] - others[:, axis]) for axis in range(2)))
    return distances


def _upper_triangle(positions: Floats) -> Iterator[tuple[int, Floats]]:
    """Blocks of distances between sensors i < j, both counted from `start`; other entries are infinite."""
    step = max(PAIRS_AT_ONCE // len(positions), 1)
    for start in range(0, len(positions), step):
        distances = _distances(positions[start : start + step], positions[start:])
        distances[np.tri(*distances.shape, dtype=np.bool_)] = np.inf
        yield start, distances


def _require_few(links: int, key: str) -> None:
    if links > limits.LINKS:
        raise InputError(f"network.{key} makes more links than the limit of {limits.LINKS:,}. Lower it.")
