"""The searches of a graph that every run needs. They take far less time than importing networkx."""

from collections.abc import Iterable, Sequence

Neighbours = dict[int, list[int]]


def neighbours_of(sensors: Iterable[int], links: Iterable[Sequence[int]]) -> Neighbours:
    """Each sensor's neighbours, in the order of the links."""
    neighbours: Neighbours = {sensor: [] for sensor in sensors}
    for i, j in links:
        neighbours[i].append(j)
        neighbours[j].append(i)
    return neighbours


def breadth_first(neighbours: Neighbours, start: int) -> dict[int, int]:
    """The parent of each other sensor that `start` reaches, in the order of their depth."""
    parents, queue = {}, [start]
    for sensor in queue:
        for other in neighbours[sensor]:
            if other not in parents and other != start:
                parents[other] = sensor
                queue.append(other)
    return parents


def connected_parts(neighbours: Neighbours) -> list[set[int]]:
    parts: list[set[int]] = []
    seen: set[int] = set()
    for sensor in neighbours:
        if sensor not in seen:
            parts.append({sensor, *breadth_first(neighbours, sensor)})
            seen |= parts[-1]
    return parts
