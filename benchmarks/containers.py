"""Start-up time and memory under Compose: `python -m benchmarks.containers`, after `docker compose build`.

The baselines are a local run of the same scenario, and as many containers that do nothing.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
COMPOSE = ["docker", "compose"]
UP = [*COMPOSE, "up", "--no-build"]
IDLE = {"services": {name: {"entrypoint": ["true"]} for name in ("coordinator", "sensor")}}


def timed(command: list[str], folder: str, env: dict[str, str]) -> tuple[float, float]:
    """Seconds until the first round begins, if there is one, and until the command ends."""
    began, first_round = time.perf_counter(), 0.0
    with subprocess.Popen(
        command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        assert process.stdout
        lines = []
        for line in process.stdout:
            lines.append(line)
            if line.rstrip().endswith("Sensing"):
                first_round = time.perf_counter() - began
    if process.returncode or not (first_round or "idle.yml" in command):
        sys.exit("".join(lines))
    return first_round, time.perf_counter() - began


def memory(folder: str, env: dict[str, str]) -> tuple[float, float]:
    """MiB of the median sensor and of the coordinator, by `docker stats` in the middle of a run."""

    def output(*command: str) -> str:
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=True).stdout

    env = env | {"HYPOMESH_ARGS": f"{env['HYPOMESH_ARGS']} --pace 1"}
    output(*UP, "--detach")
    while "Sensing" not in (log := output(*COMPOSE, "logs", "coordinator")):
        if "Error" in log:
            sys.exit(log)
        time.sleep(0.5)
    containers = output(*COMPOSE, "ps", "--quiet").split()
    stats = output("docker", "stats", "--no-stream", "--format", "{{.Name}} {{.MemUsage}}", *containers)
    sensors, (coordinator,) = (
        [float(size) for size in re.findall(rf"-{service}-\d+ ([\d.]+)MiB", stats)]
        for service in ("sensor", "coordinator")
    )
    output(*COMPOSE, "kill")
    return statistics.median(sensors), coordinator


def measure(sensors: int, repeats: int, folder: str) -> str:
    setting = ["--set", f"sensors.count={sensors}"]
    env = os.environ | {
        "COMPOSE_PROJECT_NAME": f"hypomesh-benchmark-{os.getpid()}",
        "HYPOMESH_SENSORS": str(sensors),
        "HYPOMESH_ARGS": " ".join(setting),
    }

    def down() -> None:
        subprocess.run([*COMPOSE, "down", "--volumes"], cwd=folder, env=env, capture_output=True)

    def median(command: list[str]) -> list[float]:
        times = []
        for _ in range(repeats):
            times.append(timed(command, folder, env))
            down()
        return [statistics.median(column) for column in zip(*times, strict=True)]

    try:
        _, idle = median([*COMPOSE, "-f", "docker-compose.yml", "-f", "idle.yml", "up", "--no-build"])
        first_round, whole = median(UP)
        _, local = median([sys.executable, "-m", "hypomesh", "run", *setting])
        sensor, coordinator = memory(folder, env)
    finally:
        down()
    times = " | ".join(f"{seconds:.1f} s" for seconds in (first_round, whole, idle, local))
    return f"| {sensors} | {times} | {sensor:.0f} MiB | {coordinator:.0f} MiB |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sensors", type=int, nargs="+", default=[5, 20, 60])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(
        "| Sensors | To the first round | Whole run | Idle containers | Local run | A sensor | Coordinator |"
    )
    print("|---:|---:|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(ROOT / "docker-compose.yml", folder)
        for extended in "deploy", "emulator/engines":
            shutil.copytree(ROOT / extended, Path(folder, extended))
        Path(folder, "idle.yml").write_text(json.dumps(IDLE))
        for sensors in arguments.sensors:
            print(measure(sensors, arguments.repeats, folder), flush=True)


if __name__ == "__main__":
    main()
