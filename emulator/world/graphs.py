"""The directions, weights and timetable of a network's links."""

from collections import defaultdict
from dataclasses import dataclass, field

from agents.arrays import Integers
from agents.wiring import Wiring
from emulator.scenario.schema import Network
from emulator.world.streams import Stream
from emulator.world.topology import tidy

Arc = tuple[int, int]  # sender, receiver


@dataclass
class Graph:
    links: Integers  # (e, 2), i < j, sorted: the pairs that are linked in either direction
    arcs: list[Arc] | None = None  # the directions that exist, unless all do
    delivery: dict[Arc, float] = field(default_factory=dict)
    weights: dict[Arc, float] | None = None  # what the receiver gives the sender
    phases: dict[Arc, list[int]] | None = None

    @classmethod
    def of(cls, pairs: Integers, directed: bool) -> "Graph":
        links, arcs = tidy(pairs), sorted({(i, j) for i, j in pairs.tolist()}) if directed else []
        return cls(links, arcs if 0 < len(arcs) < 2 * len(links) else None)

    def directions(self) -> list[Arc]:
        return self.arcs or [arc for i, j in self.links.tolist() for arc in ((i, j), (j, i))]

    def unheard(self, count: int) -> list[int]:
        """The sensors whose messages can never reach all the others."""
        if self.arcs is None:
            return []
        import networkx as nx

        parts = nx.condensation(nx.DiGraph(self.arcs))
        first, *others = (parts.nodes[part]["members"] for part, heard in parts.in_degree if not heard)
        return sorted(set(range(count)) - (set() if others else first))


def wirings(network: Network, graph: Graph, count: int, seed: int) -> list[Wiring] | None:
    """What each sensor is told of its links. None if there is nothing to tell but who its neighbours are."""
    if not (graph.arcs or graph.weights or network.weights or network.period or network.wake):
        return None
    receivers, senders = defaultdict(list), defaultdict(list)
    for sender, receiver in sorted(graph.directions()):
        receivers[sender].append(receiver)
        senders[receiver].append(sender)
    scheme = network.weights or ("uniform" if graph.arcs else "metropolis")

    def weight(j: int, i: int) -> float:
        if graph.weights is not None:
            return graph.weights[j, i]
        most = len(senders[i]) if scheme == "uniform" else max(len(senders[i]), len(senders[j]))
        return 1 / (2 * most if scheme == "lazy-metropolis" else 1 + most)

    period = network.period or 1
    phases = _dealt(graph, period, seed) if graph.phases is None and period > 1 else graph.phases or {}
    return [
        Wiring(
            receivers=receivers[i],
            weights={j: weight(j, i) for j in senders[i]},
            period=period,
            phases={j: phases[i, j] for j in receivers[i] if (i, j) in phases},
            wake=network.wake or 1.0,
            stream=f"{seed} {i} wake",
        )
        for i in range(count)
    ]


def _dealt(graph: Graph, period: int, seed: int) -> dict[Arc, list[int]]:
    """The links, shuffled and dealt out to the rounds of a period."""
    turns = (Stream.PHASES.random(seed).permutation(len(graph.links)) % period + 1).tolist()
    pairs = zip(graph.links.tolist(), turns, strict=True)
    return {arc: [turn] for (i, j), turn in pairs for arc in ((i, j), (j, i))}
