"""`compare` and `place` on each real recording, beside `run` on the same scenario: whole commands."""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.harness import HYPOMESH, timed
from benchmarks.table import header, row

COMMANDS = ("run", "compare", "place -k 5", "place -k 20 --afresh")


def seconds(command, scenario):
    with tempfile.TemporaryDirectory() as out:
        return timed([*HYPOMESH, *command.split(), scenario, "--out", out])[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="has NAME/scenario.toml for each recording")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    header("Recording", *(f"`{command}`" for command in COMMANDS))
    for scenario in sorted(options.folder.glob("*/scenario.toml")):
        turns = [[seconds(command, scenario) for command in COMMANDS] for _ in range(options.repeats)]
        run, *others = map(median, zip(*turns, strict=True))
        row(scenario.parent.name, f"{run:.2f} s", *(f"{each:.1f} s, {each / run:.1f}×" for each in others))


if __name__ == "__main__":
    main()
