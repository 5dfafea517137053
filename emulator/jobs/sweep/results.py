"""A finished sweep with its figures, and its folder."""

import csv
import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents.errors import InputError
from emulator.jobs.sweep.columns import COLUMNS, Column
from emulator.jobs.sweep.logbook import NAME, Entry, read_log
from emulator.jobs.sweep.tables import Tables
from emulator.scenario.files import write_json, write_whole
from emulator.scenario.settings import parse_value

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INDEX = "sweep.json"
POOLED = (
    "This sweep has format 1. It scored an estimate pooled from all sensors at no cost, which flatters rules "
    "whose sensors disagree. Those scores are here as pooled_error and pooled_correct."
)


class Sweep(Tables):
    def __repr__(self) -> str:
        return f"<Sweep of {len(self.settings)} settings × {len(self.rows[0])} seeds>"

    def figures(self) -> "list[Figure]":
        """As matplotlib figures: the plots, then the curves against rounds and against bytes."""
        from emulator.jobs.sweep.plots import figures

        return list(figures(self).values())

    def write(self, folder: Path) -> None:
        """The index comes last, so a folder that has it is complete."""
        from emulator.jobs.sweep.page import sweep_page
        from emulator.jobs.sweep.plots import save_plots

        self.write_tables(folder)
        save_plots(self, folder)
        write_whole(folder / "report.html", sweep_page(self))
        index = {
            "settings": self.settings,
            "fixed": self.fixed,
            "seeds": [row["seed"] for row in self.rows[0]],
        }
        columns = {name: column._asdict() for name, column in self.columns.items()}
        write_json(folder / INDEX, index | {"plot": self.plot, "notes": self.notes, "measures": columns})


def gather(
    settings: list[dict[str, Any]], seeds: list[int], entries: dict[int, Entry], **others: Any
) -> Sweep:
    """Run k is setting k % len(settings) under seed k // len(settings)."""
    count = len(settings)
    grouped = [[entries[place * count + cell] for place in range(len(seeds))] for cell in range(count)]
    rows = [
        [setting | {"seed": seed} | entry.row for seed, entry in zip(seeds, group, strict=True)]
        for setting, group in zip(settings, grouped, strict=True)
    ]
    traces = [[entry.trace for entry in group if entry.trace] for group in grouped if group[0].trace]
    return Sweep(settings, rows, traces=traces, **others)


def load_sweep(folder: Path | str) -> Sweep:
    """Read the folder of a finished sweep."""
    folder = Path(folder).expanduser()
    try:
        head, entries = read_log((folder / NAME).read_bytes(), folder)
        if head["format"] == 1:
            return _first_format(folder, entries)
        index = json.loads((folder / INDEX).read_bytes())
        columns = {name: Column(**column) for name, column in index.pop("measures").items()}
        return gather(entries=entries, folder=folder, columns=columns, **index)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{folder} is not the folder of a finished sweep: {error}. To resume one, give it as --out."
        ) from None


def _first_format(folder: Path, entries: dict[int, Entry]) -> Sweep:
    """It has no index, so the settings come from results.csv."""
    with (folder / "results.csv").open(encoding="utf-8", newline="") as file:
        names, *lines = csv.reader(file)
    axes = names[: names.index("seed")]
    seeds = list(dict.fromkeys(int(line[len(axes)]) for line in lines))
    firsts = lines[:: len(seeds)]
    labels = [_typed([line[place] for line in firsts]) for place in range(len(axes))]
    settings = [dict(zip(axes, (each[cell] for each in labels), strict=True)) for cell in range(len(firsts))]
    renamed = {"error": "pooled_error", "correct": "pooled_correct"}
    for entry in entries.values():
        row = dict(entry.row)
        if row["decided"] is not None:
            row |= {
                name: math.inf for name in ("error", "decided_round", "decided_bytes") if row[name] is None
            }
        entry.row.clear()
        entry.row.update({renamed.get(name, name): value for name, value in row.items()})
    columns = {name: column for name, column in COLUMNS.items() if name in names and name not in renamed}
    pooled = {
        "pooled_error": Column("Error of the pooled estimate (m)", "mean", "no estimate"),
        "pooled_correct": Column("Pooled estimates that are right", "share"),
    }
    notes = dict.fromkeys([POOLED, *(note for entry in entries.values() for note in entry.notes)])
    plot = ["pooled_error", "decided", "decided_round", "bytes"]
    return gather(
        settings, seeds, entries, plot=plot, notes=list(notes), folder=folder, columns=pooled | columns
    )


def _typed(texts: list[str]) -> list[Any]:
    values = list(map(parse_value, texts))
    return values if all(type(value) in (int, float) for value in values) else texts
