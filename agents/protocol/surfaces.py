"""Two ways to round and pack a value for each of some cells, which both count on the values being smooth."""

from functools import cache
from typing import NamedTuple

import numpy as np

from agents.arrays import Flags, Floats, Integers
from agents.inference.tiles import Tiles
from agents.protocol.codec import Reader
from agents.protocol.packing import (
    folded,
    pack_integers,
    pack_smooth,
    unfolded,
    unpack_integers,
    unpack_smooth,
)
from agents.protocol.wire import require

STRETCHES = np.array([3.0, 2.0, 1.5, 1.0]).reshape(-1, 1, 1, 1)


class Ragged(NamedTuple):
    """Any cells, each rounded to the step."""

    ids: Integers
    columns: int
    step: float

    def pack(self, values: Floats) -> bytes:
        return pack_smooth(np.rint(values / self.step), self.ids, self.columns)

    def unpack(self, reader: Reader) -> Floats:
        return unpack_smooth(reader, self.ids, self.columns) * self.step


class Patches:
    """Whole tiles, each as a polynomial in x and y whose coefficients are rounded to the tile's step.

    The polynomials are orthonormal on the tile's cells (Gram, 1883), so a cell's error has a variance of at
    most step² / 12, as if it had been rounded itself. But most coefficients are next to zero. They are not
    sent, and add little error, so the sender stretches the step for as long as that variance holds.
    """

    def __init__(self, tiling: Tiles, tiles: Integers, steps: Floats) -> None:
        bases, self.degrees = _polynomials(tiling.side)
        _, _, width, height = tiling.extents(tiles)
        self.along, self.up = bases[width], bases[height]
        self.inside = self.up[:, :, :1] * self.along[:, None, :, 0] != 0
        self.steps = steps[:, None, None]

    def pack(self, values: Floats) -> bytes:
        squares = np.zeros(self.inside.shape)
        squares[self.inside] = values
        exact = self.up.swapaxes(1, 2) @ squares @ self.along / self.steps
        tries = np.rint(exact / STRETCHES)
        # A tile's step is long where it has little mass, so its errors count that much less.
        weights = 1 / self.steps.ravel() ** 2
        errors = np.square(tries * STRETCHES - exact).sum(axis=(2, 3)) @ weights
        errors[-1] = 0
        stretch = int((errors <= self.inside.sum(axis=(1, 2)) @ weights / 12).argmax())
        whole = tries[stretch].astype(np.int64)
        lengths = ((whole != 0) * (self.degrees + 1)).max(axis=(1, 2))
        sent, shifts = self._sent(lengths)
        return pack_integers(np.append(stretch, lengths)) + pack_integers(folded(whole[sent]), shifts)

    def unpack(self, reader: Reader) -> Floats:
        stretch, lengths = np.split(unpack_integers(reader, len(self.steps) + 1), [1])
        require(stretch[0] < len(STRETCHES) and lengths.max() <= self.degrees[-1, -1] + 1, "not patches")
        sent, shifts = self._sent(lengths)
        whole = np.zeros(sent.shape)
        whole[sent] = unfolded(unpack_integers(reader, len(shifts), shifts))
        values: Floats = (self.up @ (whole * self.steps * STRETCHES[stretch[0]]) @ self.along.swapaxes(1, 2))[
            self.inside
        ]
        return values

    def _sent(self, lengths: Integers) -> tuple[Flags, Integers]:
        """Each tile's coefficients below some degree. Going down from there, they about double each time."""
        below = lengths[:, None, None] - self.degrees
        sent = below > 0
        return sent, (below + 3 * (self.degrees == 0) + (self.degrees == 1) - 4)[sent]


@cache
def _polynomials(side: int) -> tuple[Floats, Integers]:
    """For each width, Gram's polynomials as columns, padded with zeros; and the degree of each product.

    They are the eigenvectors of the difference operator Δ x (n − x) ∇, whose eigenvalues are k (k + 1).
    """
    bases = np.zeros((side + 1, side, side))
    for width in range(1, side + 1):
        slopes, places = np.diff(np.eye(width), axis=0), np.arange(1, width)
        _, vectors = np.linalg.eigh(slopes.T * (places * (width - places)) @ slopes)
        bases[width, :width, :width] = vectors * np.sign(vectors[0])
    return bases, np.add.outer(np.arange(side), np.arange(side))
