"""Where to draw sensors and labels that have no places."""

from collections.abc import Iterable, Sequence

import numpy as np

from agents.arrays import Floats

MOST_SPRUNG = 300  # sensors; more stand in a circle


def sensor_spots(count: int, links: Iterable[Sequence[int]]) -> Floats:
    """Shape (count, 2), within ±1."""
    import networkx as nx

    graph = nx.empty_graph(count)
    graph.add_edges_from(links)
    spots = nx.circular_layout(graph)
    if count <= MOST_SPRUNG and max(degree for _, degree in graph.degree) > 2:
        spots = nx.spring_layout(graph, pos=spots, iterations=200, seed=0)
    return np.array([spots[sensor] for sensor in graph], float).round(4)


def label_spots(count: int) -> Floats:
    """In columns to the right of the sensors."""
    rows = min(count, max(16, round(count**0.5)))
    column, row = np.divmod(np.arange(count), rows)
    step = min(0.25, 2 / rows)
    return np.column_stack([1.5 + column * (0.7 if rows <= 16 else step), ((rows - 1) / 2 - row) * step])
