"""A small field, and ways to drive the command and wait for it."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
MIN_RULE = EXAMPLES / "min_rule.py"
COMMAND = [sys.executable, "-m", "hypomesh"]

SMALL = {"sensors.count": 5, "network.degree": 3, "area.cell": 12.5, "rounds": 12, "source.at": "random"}
SET_SMALL = [word for key, value in SMALL.items() for word in ("--set", f"{key}={value}")]


def hypomesh_command(*arguments, **options):
    words = [*COMMAND, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=120, **options)


def wait_until(condition, seconds=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def min_rule_with(path, name, *lines):
    """The tutorial's rule under another name, with further methods."""
    text = MIN_RULE.read_text() + f'\n\nclass Changed(MinRule):\n    name = "{name}"\n'
    return write(path, text.replace('    name = "min"\n', "") + "".join(f"    {line}\n" for line in lines))
