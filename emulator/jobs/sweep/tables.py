"""A finished sweep, as tables."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emulator.jobs.sweep.columns import COLUMNS, Column, Row
from emulator.jobs.sweep.curves import Curve, Trace, curves_of
from emulator.jobs.sweep.statistics import Estimate
from emulator.scenario.tables import write_csv
from emulator.scenario.tables.writer import columns_of

if TYPE_CHECKING:
    import polars

Columns = dict[str, list[Any]]
# Said outright, since no run need have a value in these.
TYPES: dict[str, Any] = {
    **dict.fromkeys(("x", "y", "probability", "error", "worst_error", "correct", "lifetime_days"), float),
    **dict.fromkeys(("hypothesis", "decided_round", "decided_bytes", "packets"), int),
    "decided": bool,
    "label": str,
}


@dataclass(frozen=True, eq=False, repr=False)
class Tables:
    """`runs`, `summary` and `curves` are the tables of results.csv, summary.csv and curves.csv."""

    settings: list[dict[str, Any]]  # each one's value on every axis; None for a parameter that its rule lacks
    rows: list[list[Row]]  # for each setting, a row for each seed
    plot: list[str]  # the measures that are drawn
    notes: list[str]  # remarks on the input
    folder: Path | None
    columns: dict[str, Column] = field(default_factory=COLUMNS.copy)  # every measure
    traces: list[list[Trace]] = field(default_factory=list)  # as `rows`, if there are curves
    fixed: dict[str, str] = field(default_factory=dict)  # the keys on which all settings agree, as text

    @cached_property
    def estimates(self) -> list[dict[str, Estimate]]:
        return [
            {name: column.estimate([row[name] for row in rows]) for name, column in self.columns.items()}
            for rows in self.rows
        ]

    @cached_property
    def lines(self) -> list[list[Curve]]:
        """The curves of each setting."""
        return list(map(curves_of, self.traces))

    @property
    def measured(self) -> list[str]:
        """The measures of `plot` that have a value. Some need the true source."""
        known = [name for name in self.plot if any(not math.isnan(of[name].value) for of in self.estimates)]
        if known == self.plot:
            return known
        placeless = not math.isnan(self.estimates[0]["decided"].value)
        return list(dict.fromkeys(["correct", *known] if placeless else [*known, "confirmed", "bytes"]))

    @cached_property
    def runs(self) -> "polars.DataFrame":
        """A row for each run."""
        return _frame(self._runs(), TYPES)

    @cached_property
    def summary(self) -> "polars.DataFrame":
        """A row for each setting and measure, with its 95% interval."""
        return _frame(self._summary())

    @cached_property
    def curves(self) -> "polars.DataFrame":
        """A row for each point of each curve, with its 95% interval."""
        return _frame(self._curves())

    def write_tables(self, folder: Path) -> None:
        write_csv(folder / "summary.csv", self._summary())
        write_csv(folder / "results.csv", self._runs())
        if self.traces:
            write_csv(folder / "curves.csv", self._curves())

    def _runs(self) -> Columns:
        columns = columns_of([row for rows in self.rows for row in rows])
        for name in self.columns:
            columns[name] = [None if value == math.inf else value for value in columns[name]]
        return columns

    def _summary(self) -> Columns:
        return columns_of(
            [
                setting
                | {"measure": name, "statistic": self.columns[name].statistic}
                | found._asdict()
                | {"runs": len(rows), "missing": sum(row[name] in (None, math.inf) for row in rows)}
                for setting, rows, estimates in zip(self.settings, self.rows, self.estimates, strict=True)
                for name, found in estimates.items()
            ]
        )

    def _curves(self) -> Columns:
        names = *self.settings[0], "measure", "sensor", "against", "at", *Estimate._fields
        columns: Columns = {name: [] for name in names}
        for setting, curves in zip(self.settings, self.lines, strict=False):
            for curve in curves:
                labels = *setting.values(), curve.measure, curve.sensor, curve.against
                parts = (
                    *([label] * len(curve.at) for label in labels),
                    curve.at.tolist(),
                    *curve.found.tolist(),
                )
                for column, part in zip(columns.values(), parts, strict=True):
                    column += part
        return columns


def _frame(columns: Columns, types: dict[str, Any] | None = None) -> "polars.DataFrame":
    import polars

    known = {name: kind for name, kind in (types or {}).items() if name in columns}
    return polars.DataFrame(columns, schema_overrides=known).fill_nan(None)
