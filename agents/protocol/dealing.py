"""Each tile has one owner on a spanning tree, so that every hypothesis is counted once."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from agents.protocol.bits import are_in, numbers_in, set_of


class Branch(NamedTuple):
    """A sensor, or one with all below it. Each field is a set."""

    sensors: int
    held: int
    planned: int  # the tiles that the coordinator gave them to own
    earshot: int = 0  # the tiles in which one of them could hear a moving source, if their reach is limited

    def joined(self, other: "Branch") -> "Branch":
        return Branch(*(mine | theirs for mine, theirs in zip(self, other, strict=True)))


def deal(tiles: int, branches: Mapping[int, Branch], adopt: bool) -> dict[int, int]:
    """Share out tiles: to their planned owners, or failing that among their holders.

    With `adopt`, tiles that nobody holds are shared out too. That needs a grid, from which any sensor can
    tell where a cell is.
    """
    dealt = {j: tiles & branch.planned for j, branch in branches.items()}
    left = numbers_in(tiles & ~sum(dealt.values()))
    if len(left):
        sizes = np.array([branch.sensors.bit_count() for branch in branches.values()])
        able = np.array([are_in(left, branch.held) for branch in branches.values()])
        able[:, ~able.any(axis=0)] = adopt
        # In runs, which keeps an owner's tiles together, and in proportion to the sensors of each branch.
        reached = (able * sizes[:, None]).cumsum(axis=0)
        chosen = (reached <= reached[-1] * (np.arange(len(left)) + 0.5) / len(left)).sum(axis=0)
        for place, j in enumerate(branches):
            dealt[j] |= set_of(left[chosen == place])
    return dealt
