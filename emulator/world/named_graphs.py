"""Graphs that owe nothing to distance."""

import math

import networkx as nx
import numpy as np

from agents.errors import InputError
from emulator.scenario import limits
from emulator.scenario.schema import Network
from emulator.world.graphs import Graph
from emulator.world.streams import Stream

DIRECTED_KINDS = ("ring", "random", "complete")
USUAL_DEGREE = 4
USUAL_REWIRE = 0.1
DRAWN_LINKS = 200_000  # in all the draws of a random graph together, so that a refusal is quick


def named_graph(network: Network, count: int, seed: int) -> Graph:
    """A random one is drawn again until every sensor can reach every other."""
    directed = bool(network.directed)
    if directed and network.kind not in DIRECTED_KINDS:
        raise InputError(
            f"A {network.kind} network has no directed form. Choose from {', '.join(DIRECTED_KINDS)}, "
            "or list the links in network.file."
        )
    usual = 2 * math.log(count) if network.kind == "random" else USUAL_DEGREE
    degree = count - 1 if network.kind == "complete" else min(network.degree or usual, count - 1)
    if count * degree / 2 > limits.LINKS:
        raise InputError(f"This {network.kind} network has more links than the limit of {limits.LINKS:,}.")
    random = Stream.GRAPH.random(seed)
    for _ in range(int(np.clip(DRAWN_LINKS / (count * degree + 1), 3, 200))):
        graph = _draw(network, count, degree, int(random.integers(2**62)))
        if (nx.is_strongly_connected if graph.is_directed() else nx.is_connected)(graph):
            graph.remove_edges_from([(0, 0)])  # a ring of one
            return Graph.of(np.array(graph.edges, dtype=np.int64).reshape(-1, 2), graph.is_directed())
    raise InputError(
        f"A {network.kind} network of degree {degree:g} seldom connects {count:,} sensors. "
        f"Raise network.degree to {2 * math.log(count):.2g}."
    )


def _draw(network: Network, count: int, degree: float, seed: int) -> nx.Graph:
    directed = bool(network.directed)
    match network.kind if count > 1 else "line":
        case "ring":
            return nx.cycle_graph(count, nx.DiGraph if directed else nx.Graph)
        case "star":
            return nx.star_graph(count - 1)
        case "complete":
            return nx.complete_graph(count)
        case "grid":
            columns = math.isqrt(count - 1) + 1
            rows = nx.grid_2d_graph(-(-count // columns), columns)
            return nx.Graph(
                nx.convert_node_labels_to_integers(rows, ordering="sorted").subgraph(range(count))
            )
        case "random":
            return nx.gnm_random_graph(count, math.ceil(count * degree / (2 - directed)), seed, directed)
        case "small-world":
            rewire = USUAL_REWIRE if network.rewire is None else network.rewire
            return nx.watts_strogatz_graph(count, max(2 * round(degree / 2), 2), rewire, seed)
        case "scale-free":
            return nx.barabasi_albert_graph(count, max(round(degree / 2), 1), seed)
    return nx.path_graph(count)
