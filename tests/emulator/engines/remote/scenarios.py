"""Small scenarios for runs over TCP, and what a local run makes of them."""

import tomli_w

from tests.scripts import hypomesh_command

AWKWARD_IDS = ["coordinator", "A $HOME b", "a ${x} B", "0089", "-'\"é"]

PLUGIN = """
from dataclasses import dataclass

from agents.models.radial import Range


@dataclass(frozen=True, kw_only=True)
class Stretched(Range):
    name = "stretched"

    def at_distance(self, distance):
        return 1.5 * distance
"""


def write_scenario(folder, ids=("a", "b", "c", "d"), name="scenario.toml", **more):
    """Up to six sensors, all linked to each other, in a file beside the scenario."""
    folder.mkdir(parents=True, exist_ok=True)
    places = [(2, 3), (38, 4), (36, 27), (4, 26), (20, 1), (21, 29)]
    rows = [
        f'"{id.replace(chr(34), 2 * chr(34))}",{x},{y}\n' for id, (x, y) in zip(ids, places, strict=False)
    ]
    (folder / "sensors.csv").write_text("sensor,x,y\n" + "".join(rows))
    settings = {
        "rounds": 30,
        "area": {"x": [0, 40], "y": [0, 30], "cell": 5},
        "sensors": {"file": "sensors.csv"},
        "network": {"radius": 100},
        "model": {"sigma": 6.0},
        "source": {"at": [12.5, 17.5]},
    }
    (folder / name).write_text(tomli_w.dumps(settings | more))
    return folder / name


def crash_and_loss(sensor):
    return [{"kind": "crash", "sensors": [sensor], "from": 4, "until": 9}, {"kind": "loss", "rate": 0.2}]


def local_result(out, *arguments, **options):
    """result.json as `hypomesh run` writes it."""
    finished = hypomesh_command("run", *arguments, "--out", out, **options)
    assert finished.returncode == 0, finished.stderr
    return (out / "result.json").read_text()
