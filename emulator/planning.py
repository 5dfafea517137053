"""The assignment of a scenario: planned, or read from the user's file."""

import json
from collections.abc import Sequence
from pathlib import Path

from coordinator.assignment import Assignment, Problem, assign
from emulator.files import write_whole
from emulator.world import World

FORMAT = 1


def problem_of(world: World) -> Problem:
    return Problem(world.models, world.hypotheses, world.links, world.capacity)


def plan(world: World) -> Assignment:
    settings = world.scenario.assignment
    return assign(problem_of(world), settings.objective, settings.solver, settings.time_limit)


def write_assignment(path: Path, ids: Sequence[str], assignment: Assignment) -> None:
    """Write assignment.json, with a line for each hypothesis so that it can be read and edited."""
    quoted = [json.dumps(sensor) for sensor in ids]
    names = [quoted[sensor] for sensor in assignment.sensors.tolist()]
    starts = assignment.starts.tolist()
    rows = "],\n    [".join(", ".join(names[a:b]) for a, b in zip(starts, starts[1:], strict=False))
    head = {"format": FORMAT, "value": assignment.value, "bound": assignment.bound}
    fields = "".join(f'  "{key}": {json.dumps(value)},\n' for key, value in head.items())
    write_whole(path, f'{{\n{fields}  "holders": [\n    [{rows}]\n  ]\n}}\n')
