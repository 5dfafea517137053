"""Running whole commands, as users do."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from emulator.scenario import load_scenario
from emulator.world import build_world

HYPOMESH = [sys.executable, "-m", "hypomesh"]


class Spent(NamedTuple):
    seconds: float
    cpu: float  # of the command, and of the processes that it waited for
    peak: int  # bytes resident in the largest of those


def measured(command, **options):
    """What it spent, and its output."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors, **options)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        spent = Spent(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{command[:6]} failed:\n{errors.read()}")
        return spent, output.read()


def timed(command, **options):
    """Its wall time in seconds, and its output."""
    spent, output = measured(command, **options)
    return spent.seconds, output


def as_options(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={json.dumps(value)}")]


def measured_run(settings, *more, checkout=None):
    """`hypomesh run` with these changes: what it and its sensors spent, its result and its resources."""
    elsewhere = {"cwd": checkout, "env": os.environ | {"PYTHONPATH": str(checkout)}} if checkout else {}
    with tempfile.TemporaryDirectory() as out:
        spent, _ = measured([*HYPOMESH, "run", "--out", out, *as_options(settings), *more], **elsewhere)
        result, resources = (
            json.loads(Path(out, name).read_text()) for name in ("result.json", "resources.json")
        )
    sensors = sum(each["cpu_seconds"] or 0 for each in resources["agents"].values())
    return spent._replace(cpu=spent.cpu + sensors), result, resources


def peer_problem(settings, floats, rounds):
    """The scenario's graph, as the scripts in `peers` take it."""
    world = build_world(load_scenario(None, settings))
    neighbours = [[] for _ in world.ids]
    for i, j in world.links.tolist():
        neighbours[i].append(j)
        neighbours[j].append(i)
    return json.dumps([neighbours, floats, rounds], separators=(",", ":"))


def bare_loop(settings, floats, rounds):
    problem = peer_problem(settings, floats, rounds)
    return json.loads(timed([sys.executable, "-m", "benchmarks.peers.bare_zeromq", problem])[1])
