"""Running whole commands, as users do."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from emulator.scenario import load_scenario
from emulator.world import build_world

HYPOMESH = [sys.executable, "-m", "hypomesh"]


def timed(command, **options):
    """Its wall time in seconds, and its output."""
    began = time.perf_counter()
    finished = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if finished.returncode:
        sys.exit(f"{command[:6]} failed:\n{finished.stderr}")
    return time.perf_counter() - began, finished.stdout


def run_command(settings, *more):
    """`hypomesh run` on the built-in field with these changes: its wall time, result and resources."""
    changes = [part for key, value in settings.items() for part in ("--set", f"{key}={json.dumps(value)}")]
    with tempfile.TemporaryDirectory() as out:
        seconds, _ = timed([*HYPOMESH, "run", "--out", out, *changes, *more])
        return seconds, *(
            json.loads(Path(out, name).read_text()) for name in ("result.json", "resources.json")
        )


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
