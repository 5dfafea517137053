"""Θ in square tiles. Holders are assigned, and bounds are sent, for a tile at a time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from agents.arrays import Floats, Integers
from agents.hypotheses import Grid


def ideal_side(count: int) -> int:
    """A bound costs a byte for each tile, and a check a byte for each cell in it. ⁴√m balances the two."""
    return max(1, round(0.55 * float(count**0.25)))


@dataclass(frozen=True)
class Tiles:
    """Numbered as cells are. The last column and row may be narrower. Listed hypotheses are one row."""

    columns: int  # of cells
    rows: int
    side: int = 1

    @classmethod
    def over(cls, grid: Grid | None, count: int, side: int) -> Self:
        return cls(grid.columns, grid.rows, side) if grid else cls(count, 1)

    @property
    def across(self) -> int:
        return -(-self.columns // self.side)

    @property
    def count(self) -> int:
        return self.across * -(-self.rows // self.side)

    @property
    def everything(self) -> int:
        """As a set, which has a bit for each tile."""
        return (1 << self.count) - 1

    def of(self, cells: Integers) -> Integers:
        """The tile of each cell."""
        row, column = np.divmod(cells.astype(np.int64), self.columns)
        tiles: Integers = row // self.side * self.across + column // self.side
        return tiles

    def sizes(self, tiles: Integers) -> Integers:
        _, _, width, height = self.extents(tiles)
        return width * height

    def cells(self, tiles: Integers) -> Integers:
        """The cells of these tiles, tile by tile."""
        left, bottom, width, height = (part[:, None] for part in self.extents(tiles))
        up, along = np.divmod(np.arange(self.side * self.side), self.side)
        cells: Integers = ((bottom + up) * self.columns + left + along)[(along < width) & (up < height)]
        return cells

    def places(self, some: Integers, among: Integers) -> Integers:
        """Where the cells of some tiles are in the cells of more. Both are in ascending order."""
        chosen = np.zeros(self.count, bool)
        chosen[some] = True
        return chosen[among].repeat(self.sizes(among)).nonzero()[0]

    def highest(self, values: NDArray[np.floating], tiles: Integers) -> Floats:
        """In each of these tiles, of a value for each of their cells."""
        sizes = self.sizes(tiles)
        return np.maximum.reduceat(values, sizes.cumsum() - sizes).astype(float)

    def around(self, tiles: int, reach: int) -> int:
        """The set of tiles that have a cell within `reach` cells of these, along each axis."""
        across, everything = self.across, self.everything
        leftmost = everything // ((1 << across) - 1)
        for _ in range(-(-reach // self.side)):
            tiles |= (tiles << 1 & ~leftmost) | (tiles & ~leftmost) >> 1
            tiles &= everything
            tiles |= tiles << across & everything | tiles >> across
        return tiles

    def within(self, column: float, row: float, radius: float) -> Integers:
        """The tiles that come this near to a point. All three are in cells, from the grid's corner."""
        across, up = (
            np.maximum(abs(self.side * (np.arange(count) + 0.5) - at) - self.side / 2, 0) ** 2
            for count, at in ((self.across, column), (self.count // self.across, row))
        )
        return np.flatnonzero(up[:, None] + across <= radius * radius)

    def extents(self, tiles: Integers) -> tuple[Integers, Integers, Integers, Integers]:
        """Each one's first column and row, and its width and height."""
        row, column = np.divmod(tiles.astype(np.int64), self.across)
        left, bottom = column * self.side, row * self.side
        return (
            left,
            bottom,
            np.minimum(self.side, self.columns - left),
            np.minimum(self.side, self.rows - bottom),
        )
