"""The network as a graph, with the spanning tree that its sensors start on."""

import numpy as np

from agents.arrays import Integers
from coordinator.graph import breadth_first, neighbours_of


class Backbone:
    """The tree is a shallow one, from `root` or else from a sensor near the centre."""

    def __init__(self, sensor_count: int, links: Integers, root: int | None = None) -> None:
        self.graph = neighbours_of(range(sensor_count), links.tolist())
        self.root = self._centre() if root is None else root
        self.depth = int(self._hops(self.root).max())
        self.parents = breadth_first(self.graph, self.root)

    def _centre(self) -> int:
        """Try the best guess, and learn from the sensor farthest from it. A few sweeps are enough."""
        reach = np.zeros(len(self.graph), int)  # a lower bound on each sensor's eccentricity
        tried = {}
        for _ in range(6):
            guess = int(reach.argmin())
            hops = self._hops(guess)
            tried[guess] = hops.max()
            reach = np.maximum(reach, self._hops(int(hops.argmax())))
        return min(tried, key=tried.__getitem__)

    def _hops(self, start: int) -> Integers:
        hops = [0] * len(self.graph)
        for child, parent in breadth_first(self.graph, start).items():
            hops[child] = hops[parent] + 1
        return np.array(hops)
