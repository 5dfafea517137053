"""docker-compose.yml, as users start it."""

import json
import os
import re
import shlex
import signal
import socket

import pytest

from tests.containers.docker import IMAGE, OWNER, docker
from tests.emulator.engines.remote.scenarios import (
    AWKWARD_IDS,
    PLUGIN,
    crash_and_loss,
    local_result,
    write_scenario,
)
from tests.scripts import hypomesh_command, wait_until

pytestmark = pytest.mark.containers

FAULTS = (
    'faults=[{kind="loss", rate=0.2, until=40}, {kind="delay", rounds=2, from=20, until=30}, '
    '{kind="crash", sensors=["s03"], from=10, until=25}, {kind="crash", sensors=["s02"], from=50}]'
)
FETCH = "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read().decode())"
CONFINEMENT = """
import json, os
status = dict(line.split(":\\t") for line in open("/proc/self/status").read().splitlines() if ":\\t" in line)
print(json.dumps({
    "user": os.getuid(),
    "capabilities": int(status["CapBnd"], 16),
    "read_only": bool(os.statvfs("/").f_flag & os.ST_RDONLY),
    "sees": sorted(os.path.join(folder, name) for folder, _, names in os.walk("/hypomesh") for name in names),
}))
"""


def read(run, name):
    return json.loads((run / name).read_text())


def assert_owned_by_user(folder):
    assert {(path.stat().st_uid, path.stat().st_gid) for path in [folder, *folder.rglob("*")]} == {OWNER}


def test_the_built_in_field_with_faults_and_then_a_scenario_of_ones_own(project, clone, tmp_path):
    output = project.up(args=shlex.join(["--set", FAULTS])).ends()
    (first,) = project.runs
    assert "Source at" in output and f"Results are in runs/{first.name}" in output
    expected = local_result(tmp_path / "local", "--set", FAULTS, cwd=clone)
    assert (first / "result.json").read_text() == expected
    agents = json.loads(expected)["agents"]
    assert (agents["s03"]["status"], agents["s02"]["status"]) == ("restarted", "crashed")
    assert list(project.statuses().values()) == [0] * 21
    assert not any(container["HostConfig"]["PortBindings"] for container in project.containers().values())

    # Two containers more than it has sensors, a plug-in, a radio, and Compose stopping all at the first exit.
    (plugin := tmp_path / "my plug-in.py").write_text(PLUGIN)
    model = {"kind": "stretched", "sigma": 6.0}
    scenario = write_scenario(
        tmp_path / "my field",
        name="b c.toml",
        faults=crash_and_loss("b"),
        model=model,
        radio={"kind": "802.15.4"},
    )
    own = {"folder": scenario.parent, "scenario": scenario.name, "sensors": 6, "plugin": plugin}
    output += project.up("--exit-code-from", "coordinator", **own).ends()
    assert project.runs[0] == first and (first / "result.json").read_text() == expected
    expected = local_result(tmp_path / "own", scenario, "--plugin", plugin, cwd=clone)
    assert (project.runs[1] / "result.json").read_text() == expected
    assert list(project.statuses().values()) == [0] * 7
    assert_owned_by_user(clone / "runs")

    volume = f"{project.variables['COMPOSE_PROJECT_NAME']}_keys"
    key = docker("run", "--rm", "-v", f"{volume}:/k", "--entrypoint", "cat", IMAGE, "/k/key").strip()
    assert len(key) == 64 and key not in output
    assert not any(key.encode() in path.read_bytes() for path in clone.rglob("*") if path.is_file())
    assert not docker("run", "--rm", "--entrypoint", "find", IMAGE, "/hypomesh", "-type", "f")


def test_a_sensors_image_is_small(project, clone):
    project.compose("build", "sensor")
    base = os.environ.get("BASE_IMAGE") or re.search("BASE_IMAGE=(.*)", (clone / "Dockerfile").read_text())[1]
    docker("run", "--rm", base, "true")  # a builder may keep the base to itself
    bare, sensor, whole = map(
        int, docker("image", "inspect", "--format={{.Size}}", base, f"{IMAGE}-sensor", IMAGE).split()
    )
    print(
        f"A sensor's image adds {(sensor - bare) / 1e6:.0f} MB, and the whole {(whole - bare) / 1e6:.0f} MB."
    )
    assert sensor - bare <= 100e6


def test_a_recording(project, clone, data, tmp_path):
    project.up(folder=data / "ble-rssi", scenario="scenario.toml", sensors=12).ends()
    expected = local_result(tmp_path / "local", data / "ble-rssi" / "scenario.toml", cwd=clone)
    assert (project.runs[0] / "result.json").read_text() == expected


def test_confinement_live_commands_and_ctrl_c(project, tmp_path):
    scenario = write_scenario(tmp_path / "field", rounds=100_000)
    project.up(folder=scenario.parent, scenario=scenario.name, sensors=4, args="--pace 0.05")
    project.says(r"\| Sensing")

    def inside(*arguments):
        return project.compose("exec", "-T", "coordinator", "hypomesh", *arguments)

    assert "c and d: cut from round" in inside("link", "cut", "c", "d")
    status = json.loads(inside("status", "--json"))
    assert {(link["src"], link["dst"]) for link in status["links"] if link["faults"]} == {
        ("c", "d"),
        ("d", "c"),
    }

    a = project.container_of("a")
    assert json.loads(docker("exec", a["Id"], "python", "-c", CONFINEMENT)) == {
        "user": 65534,
        "capabilities": 0,
        "read_only": True,
        "sees": ["/hypomesh/keys/key", "/hypomesh/plugin.py"],
    }
    (network,) = a["NetworkSettings"]["Networks"]
    assert json.loads(docker("network", "inspect", network))[0]["Internal"]

    project.process.send_signal(signal.SIGINT)
    project.process.wait(120)
    result = read(project.runs[0], "result.json")
    assert result["interrupted"] and result["estimate"]["hypothesis"] is not None
    assert [agent["status"] for agent in result["agents"].values()] == ["ok"] * 4
    assert None not in project.statuses().values()


def test_the_rest_finish_after_real_failures(project, tmp_path):
    scenario = write_scenario(tmp_path / "field", "abcdef", rounds=120)
    project.up(folder=scenario.parent, scenario=scenario.name, sensors=6, args="--pace 0.1", silence=4)
    project.says(r"\| Sensing")
    b = project.container_of("b")
    # While one is paused, no round can end, which leaves time for the other two failures.
    docker("pause", b["Id"])
    a, c = project.container_of("a"), project.container_of("c")
    docker("kill", a["Id"])
    docker("network", "disconnect", *c["NetworkSettings"]["Networks"], c["Id"])

    project.says("Results are in")
    (run,) = project.runs
    assert read(run, "resources.json")["lost"] == dict.fromkeys("abc", "lost its connection")
    result = read(run, "result.json")
    assert result["estimate"]["confirmed"] and not result["interrupted"]
    assert [agent["status"] for agent in result["agents"].values()] == ["lost"] * 3 + ["ok"] * 3
    wait_until(lambda: list(project.statuses().values()).count(None) == 1)
    docker("unpause", b["Id"])
    project.ends()
    assert sorted(project.statuses().values()) == [0, 0, 0, 0, 1, 1, 137]


def test_the_live_map_and_a_coordinator_that_dies(project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    project.up(sensors=4, watch_port=port, args="--set sensors.count=4 --set rounds=9999")
    url = project.says(rf"Watch at (http://127.0.0.1:{port}/\S+)")[1]
    project.says(r"\| Sensing")
    containers = project.containers()
    coordinator = containers.pop("coordinator-1")
    published = {f"{port}/tcp": [{"HostIp": "127.0.0.1", "HostPort": str(port)}]}
    assert coordinator["NetworkSettings"]["Ports"] == published
    assert all(len(sensor["NetworkSettings"]["Networks"]) == 1 for sensor in containers.values())

    # From the engine's own loopback, which need not be this machine's.
    frame = docker(
        "run", "--rm", "--network", "host", "--entrypoint", "python", IMAGE, "-c", FETCH, f"{url}frame"
    )
    assert json.loads(frame)["status"] == ["ok"] * 4

    docker("kill", coordinator["Id"])
    assert project.ends().count("The coordinator is gone") == 4


@pytest.mark.parametrize(
    ("variables", "status", "message"),
    [
        ({"scenario": "/home/me/field.toml"}, 2, "does not exist(.|\n)*HYPOMESH_FOLDER"),
        ({"args": "--pase 1"}, 2, "No such option"),
        ({"args": "--set sensors.count=5"}, 1, r"Only 2 of 5 sensors joined.*HYPOMESH_SENSORS=5"),
    ],
)
def test_a_run_that_cannot_start_leaves_nothing_running(project, variables, status, message):
    assert re.search(message, project.up("--no-build", sensors=2, **variables).ends())
    assert project.statuses() == {"coordinator-1": status, "sensor-1": 0, "sensor-2": 0}
    assert not project.runs


def test_a_generated_file(project, clone, tmp_path):
    (plugin := tmp_path / "$mine.py").write_text(PLUGIN)
    (tmp_path / "offsets.csv").write_text("sensor,offset\n0089,1.5\n")
    scenario = write_scenario(
        tmp_path / "a $field",
        AWKWARD_IDS,
        sensors={"file": "sensors.csv", "calibration": "../offsets.csv"},
        model={"kind": "stretched", "sigma": 6.0},
        faults=crash_and_loss(AWKWARD_IDS[1]),
    )
    given = [scenario, "--plugin", plugin, "--set", "seed=3"]
    out = clone / "generated.yml"
    limits = ["--memory", "64m", "--cpus", 0.5]
    written = hypomesh_command("compose", *given, *limits, "--image", IMAGE, "--out", out, cwd=clone)
    assert written.returncode == 0, written.stderr
    project.variables["COMPOSE_FILE"] = out

    project.up("--exit-code-from", "coordinator").ends()
    assert (project.runs[0] / "result.json").read_text() == local_result(
        tmp_path / "local", *given, cwd=clone
    )
    assert_owned_by_user(clone / "runs")
    assert list(project.statuses().values()) == [0] * 6
    host = project.containers()["sensor-0089-1"]["HostConfig"]
    assert (host["Memory"], host["NanoCpus"]) == (64 * 2**20, 5e8)
    assert (host["ReadonlyRootfs"], host["CapDrop"]) == (True, ["ALL"])
