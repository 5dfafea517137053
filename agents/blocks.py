"""What a sensor is given for a block of rounds, and what it reports afterwards."""

from typing import Any, NamedTuple

from agents.arrays import Floats, Integers


class Block(NamedTuple):
    """Rounds `first` to `last`. With no round in it, it only asks for a report."""

    first: int
    last: int
    reading_counts: Integers  # for each round
    readings: Floats
    faults: dict[int, list[Any]]  # by neighbour: the `LinkFault`s that touch these rounds
    absent: list[int]  # neighbours that are down, so that no tick is awaited from them
    snapshot_rounds: list[int]
    journal: bool = False
    closing: bool = False  # also report the beliefs as they stand, and what the process has used


class Report(NamedTuple):
    """Counts cover this block alone, so a crash loses none that were made."""

    rounds: Floats  # a row a round: log share of Z, best hypothesis, its log-belief, bytes, messages
    links: Integers  # a row a neighbour: messages sent, dropped, bytes
    bytes_received: int
    rejected: int
    snapshots: list[tuple[int, Integers, Floats]]  # round, hypotheses, log-beliefs
    journal: dict[int, list[Any]]  # by neighbour: `Event`s
    state: dict[str, int]  # at its peak so far
    done: bool
    answer: Any  # an `Answer`, or None
    beliefs: tuple[Integers, Floats] | None = None
    tick_bytes: int = 0
    usage: dict[str, Any] | None = None
