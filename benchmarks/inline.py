"""CPU time for a sensor and round of `geometric` in the inline engine, on the built-in field."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

SHORT, LONG, SENSORS, TURNS, REPEATS = 50, 450, 20, 4, 4
AREAS = {300: {}, 10: {"area.y": [0, 40], "area.cell": 20, "source.at": [50, 30]}}


def seconds(rounds, area):
    import hypomesh

    settings = {"inference.rule": "geometric", "rounds": rounds, "model.cell_spread": False} | area
    began = time.process_time()
    hypomesh.run(None, settings, engine="inline")
    return time.process_time() - began


def print_times():
    for _ in range(REPEATS):
        print(*(seconds(rounds, area) for area in AREAS.values() for rounds in (SHORT, LONG)))


def times_in(checkout):
    """This file's measurement, of the code in that folder."""
    script = f"import runpy; runpy.run_path({__file__!r})['print_times']()"
    variables = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    lines = subprocess.check_output([sys.executable, "-P", "-c", script], env=variables, text=True)
    return np.loadtxt(lines.splitlines())


def main():
    from benchmarks.table import header, row

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("others", nargs="*", type=Path, help="other checkouts, to time in turns with this")
    checkouts = [Path(__file__).parents[1], *parser.parse_args().others]
    turns = np.array([[times_in(checkout) for checkout in checkouts] for _ in range(TURNS)])
    header("Checkout", *(f"{count} hypotheses" for count in AREAS))
    # The least of several leaves out other load, and the difference what a run costs once.
    for checkout, least in zip(checkouts, turns.min(axis=(0, 2)), strict=True):
        each = (least[1::2] - least[::2]) / (LONG - SHORT) / SENSORS
        row(checkout.name, *(f"{1e6 * own:.1f} µs" for own in each))


if __name__ == "__main__":
    main()
