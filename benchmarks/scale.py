"""Whole runs with a process a sensor, from 20 sensors to 1,000, at the built-in field's density."""

import argparse
import itertools
import math
import sys
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.harness import measured_run
from benchmarks.table import header, row

HYPOTHESES = {20: 300, 100: 1000, 200: 3000, 1000: 10_000}  # by the number of sensors
AREA_A_SENSOR = 375


def field(sensors, hypotheses):
    columns = min(
        (c for c in range(1, hypotheses) if hypotheses % c == 0),
        key=lambda c: abs(c * c - hypotheses * 4 / 3),
    )
    cell = math.sqrt(AREA_A_SENSOR * sensors / hypotheses)
    return {
        "sensors.count": sensors,
        "network.degree": 9,
        "assignment.capacity": 100,
        "area.x": [0, columns * cell],
        "area.y": [0, hypotheses // columns * cell],
        "area.cell": cell,
        "source.at": "random",
    }


def layout(file):
    """A real layout, with ten or so square cells a sensor."""
    points = np.loadtxt(file, delimiter=",", skiprows=1, usecols=(1, 2))
    least, most = np.floor(points.min(axis=0)), np.ceil(points.max(axis=0))
    cell = round(math.sqrt(np.prod(most - least) / len(points) / 10), 1)
    area = {"area.x": [least[0], most[0]], "area.y": [least[1], most[1]], "area.cell": cell}
    return area | {
        "sensors.file": str(file.resolve()),
        "network.degree": 9,
        "assignment.capacity": 100,
        "source.at": "random",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a folder with networks/NAME/sensors.csv")
    parser.add_argument("--sensors", type=int, nargs="+", choices=HYPOTHESES, default=HYPOTHESES)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="another, to time in turns with this")
    options = parser.parse_args()
    cases = [("generated", field(count, HYPOTHESES[count])) for count in options.sensors]
    if options.data:
        cases += [
            (file.parent.name, layout(file)) for file in sorted(options.data.glob("networks/*/sensors.csv"))
        ]
    header(
        "Layout",
        "Sensors × hypotheses",
        "Whole command",
        "CPU",
        "Plan / start",
        "Rounds",
        "MiB USS a sensor",
        "PSS of all",
    )
    checkouts = [None, options.beside.resolve()] if options.beside else [None]
    for (name, settings), checkout in itertools.product(cases, checkouts):
        spent, result, resources = measured_run(settings, checkout=checkout)
        usage, phases = resources["agents"].values(), resources["seconds"]
        if not result["estimate"]["confirmed"]:
            sys.exit(f"No final answer with {settings}")
        row(
            f"{name}, in {checkout.name}" if checkout else name,
            f"{len(usage):,} × {result['grid']['columns'] * result['grid']['rows']:,}",
            f"{spent.seconds:.1f} s",
            f"{spent.cpu:.1f} s",
            f"{phases['plan']:.1f} / {phases['start']:.1f} s",
            result["rounds"],
            f"{median(each['uss'] for each in usage) / 2**20:.1f}",
            f"{sum(each['pss'] for each in usage) / 2**30:.2f} GiB",
        )


if __name__ == "__main__":
    main()
