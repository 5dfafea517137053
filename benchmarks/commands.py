"""The wall time of every command and of the Python interface, from a new process, small and large."""

import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.harness import HYPOMESH, timed
from benchmarks.table import header, row

REPEATS = 3
FINE = "--set area.cell=0.5"
# {} stands for a new name on each repeat.
COMMANDS = [
    ("`--help`", "--help"),
    ("`init survey`", "init survey --out {}"),
    ("`init` from 15 sensors in degrees", "init --sensors heath/sensors.csv --model signal --out {}"),
    (
        "`calibrate`, 15 sensors and 8 positions",
        "calibrate heath/scenario.toml --truth heath/truth.csv --out {}",
    ),
    ("`plan`, built-in field", "plan --out {}"),
    ("`plan`, 20 × 30,000", f"plan {FINE} --out {{}}"),
    ("`run`, built-in field", "run --out {}"),
    ("`run --engine inline`", "run --engine inline --out {}"),
    ("`run`, that survey's recording", "run fitted/scenario.toml --out {}"),
    ("`run`, 20 × 30,000", f"run {FINE} --out {{}}"),
    ("`run`, 10,000 rounds", "run --set rounds=10000 --out {}"),
    ("`report`, built-in field", "report small --out {}.html"),
    ("`report`, 20 × 30,000", "report large --out {}.html"),
    ("`select`, 5 of 20 sensors", "select reference/scenario.toml -k 5"),
    ("`select`, 100 of 10,000 in 50 dimensions", "select phase.npz -k 100"),
    ("`compose`", "compose reference/scenario.toml --out {}.yml"),
    ("`sweep`, 2 settings × 10 seeds", "sweep --vary loss=0,0.2 --seeds 10 --out {}"),
]
SCRIPTS = [
    ("Python that does nothing", "pass"),
    ("Python that imports numpy and pyzmq", "import numpy, zmq"),
    ("`import hypomesh`", "import hypomesh"),
    ("`hypomesh.run()`", "import hypomesh; hypomesh.run()"),
]
SET_UP = [
    "init reference --out reference",
    "init survey --out heath",
    "init --sensors heath/sensors.csv --model signal --readings heath/search.csv --out heath",
    "calibrate heath/scenario.toml --truth heath/truth.csv --out fitted",
    "run --out small",
    f"run {FINE} --out large",
]


def main():
    with tempfile.TemporaryDirectory() as folder:
        for line in SET_UP:
            timed([*HYPOMESH, *line.split()], cwd=folder)
        vectors = np.random.default_rng(0).standard_normal((10_000, 50))
        np.savez(
            Path(folder, "phase.npz"), a=vectors, sigma=np.ones(10_000), mean=np.zeros(50), cov=np.eye(50)
        )
        cases = [(name, [sys.executable, "-c", code]) for name, code in SCRIPTS]
        cases += [(name, [*HYPOMESH, *line.split()]) for name, line in COMMANDS]
        header("Command", "Seconds")
        for number, (name, command) in enumerate(cases):
            repeats = ([part.replace("{}", f"out-{number}-{n}") for part in command] for n in range(REPEATS))
            row(name, f"{median(timed(each, cwd=folder)[0] for each in repeats):.2f}")


if __name__ == "__main__":
    main()
