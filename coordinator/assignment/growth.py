"""Greedy growth of connected holder sets, for many hypotheses at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from agents.arrays import Flags, Floats, Integers
from coordinator.assignment.objective import Scorer

BLOCK = 512  # sets grown together; their tables then stay in the processor's cache


class Chains(NamedTuple):
    """b sequences of k slots. Every prefix of a sequence is connected, unless its profit is −∞."""

    rank: Integers  # (b, k): the step at which each slot joined, or k
    profit: Floats  # (b, k): value less price, after each step

    def prefix(self, sizes: Integers) -> Flags:
        return self.rank < sizes[:, None]

    def best_sizes(self, least: Integers | int) -> Integers:
        """The length of the most profitable prefix of `least` slots or more; 1 if there is none."""
        long_enough = np.arange(1, self.rank.shape[1] + 1) >= np.reshape(least, (-1, 1))
        sizes: Integers = np.where(long_enough, self.profit, -np.inf).argmax(axis=1) + 1
        return sizes


def blocks(count: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK) for start in range(0, count, BLOCK))


def values(scorer: Scorer, rows: Integers, member: Flags) -> Floats:
    return np.concatenate([scorer.values(rows[block], member[block]) for block in blocks(len(rows))])


def grow(scorer: Scorer, rows: Integers, costs: Floats, first: Integers | None = None) -> Chains:
    """From the `first` slots, or the best, keep adding the linked slot that gains most over its cost."""
    chains = Chains(np.full(costs.shape, costs.shape[1], dtype=np.int16), np.full(costs.shape, -np.inf))
    for block in blocks(len(rows)):
        part = Chains(chains.rank[block], chains.profit[block])
        _grow_block(scorer, rows[block], costs[block], None if first is None else first[block], part)
    return chains


def _grow_block(
    scorer: Scorer, rows: Integers, costs: Floats, first: Integers | None, chains: Chains
) -> None:
    count, width = costs.shape
    each = np.arange(count)
    free = np.ones(costs.shape, dtype=bool)
    growth = scorer.growth(rows, ~free)
    beside = ~free
    open_slots = free if first is None else first[:, None] == np.arange(width)
    profit, best = np.zeros(count), np.full(count, -np.inf)
    fruitless = 0
    for step in range(width):
        net = np.where(open_slots, growth.gains(open_slots) - costs, -np.inf)
        slots = net.argmax(axis=1)
        profit += net[each, slots]
        alive = np.isfinite(profit)
        chains.profit[:, step] = profit
        chains.rank[each[alive], slots[alive]] = step
        # Carry on through a loss, since a poor sensor may be the bridge to a good one.
        fruitless = 0 if (profit > best).any() else fruitless + 1
        if fruitless > scorer.patience:
            return
        np.maximum(best, profit, out=best)
        growth.add(slots)
        free[each, slots] = False
        beside |= scorer.candidates.linked(rows, slots)
        open_slots = beside & free & alive[:, None]


def best_additions(scorer: Scorer, rows: Integers, member: Flags, allowed: Flags) -> tuple[Integers, Floats]:
    """For each set, the allowed slot linked to it that gains most, and the gain: −∞ if there is none."""
    slots, gains = np.zeros(len(rows), dtype=np.int64), np.zeros(len(rows))
    for block in blocks(len(rows)):
        open_slots = allowed[block] & ~member[block] & scorer.candidates.beside(rows[block], member[block])
        gain = np.where(open_slots, scorer.growth(rows[block], member[block]).gains(open_slots), -np.inf)
        slots[block], gains[block] = gain.argmax(axis=1), gain.max(axis=1)
    return slots, gains


def admit(scorer: Scorer, rows: Integers, member: Flags, room: Integers, wanted: Flags | None = None) -> None:
    """Enlarge the sets of `rows` in `member`, using up `room`; both change in place.

    In each round every set asks for one more sensor, and a sensor that is short of room takes those that gain
    most. A set asks for its `wanted` slots or, if none are given, for any that adds value.
    """
    sensors = scorer.candidates.sensors
    while len(rows):
        allowed = (room > 0)[sensors[rows]] & (True if wanted is None else wanted[rows]) & ~member[rows]
        hopeful = allowed.any(axis=1)
        rows = rows[hopeful]
        slots, gains = best_additions(scorer, rows, member[rows], allowed[hopeful])
        asking = gains > (0 if wanted is None else -np.inf)
        rows, slots = rows[asking], slots[asking]
        asked = sensors[rows, slots]
        taken = places_in_queue(asked, gains[asking]) < room[asked]
        member[rows[taken], slots[taken]] = True
        room -= np.bincount(asked[taken], minlength=len(room))


def places_in_queue(queues: Integers, priority: Floats) -> Integers:
    """How many entries of the same queue come before each, highest priority first."""
    order = np.lexsort((-priority, queues))
    places = np.empty(len(queues), dtype=np.int64)
    places[order] = np.arange(len(queues)) - queues[order].searchsorted(queues[order])
    return places
