"""Runs between hosts whose connections are reset or slow, or whose machines allow little."""

import resource
import socket
import subprocess

import pytest

from tests.emulator.engines.remote.scenarios import local_result, write_scenario
from tests.relay import Relay
from tests.scripts import COMMAND

INLINE = ("--engine", "inline")


def test_resets_between_sensors_change_nothing(hosts, tmp_path):
    scenario = write_scenario(tmp_path, "abc", rounds=8000)
    with socket.create_server(("127.0.0.1", 0)) as free:
        listen = f"127.0.0.1:{free.getsockname()[1]}"
    with Relay(listen, resets=[1800, 3500]) as relay:
        agents = [hosts.agent("--listen", listen, "--advertise", relay.address), hosts.agent(), hosts.agent()]
        for program in hosts.coordinate(scenario), *agents:
            program.ends()
    assert not relay.resets
    assert (hosts.out / "result.json").read_text() == local_result(tmp_path / "local", scenario, *INLINE)


@pytest.mark.parametrize(
    ("rule", "trouble"),
    [
        ("tree", {"resets": [620, 1500, 2600, 5000]}),  # the first takes the greeting
        pytest.param("geometric", {"resets": [9000], "tell_sender": False}, marks=pytest.mark.soak),
    ],
)
def test_resets_between_a_sensor_and_the_coordinator_change_nothing(hosts, tmp_path, rule, trouble):
    scenario = write_scenario(tmp_path, "abc", rounds=3000, inference={"rule": rule})
    with Relay(hosts.address, **trouble) as relay:
        hosts.coordinate(scenario).says("Waiting")
        hosts.start("agent", relay.address, "--key", hosts.key), hosts.agent(), hosts.agent()
        for program in hosts.programs:
            program.ends()
    assert not relay.resets
    assert (hosts.out / "result.json").read_text() == local_result(tmp_path / "local", scenario, *INLINE)


@pytest.mark.parametrize(
    ("cell", "silence"), [(0.4, 2), pytest.param(0.2, 15, marks=pytest.mark.soak)], ids=["short", "long"]
)
def test_a_sensor_behind_a_slow_link_is_not_lost(hosts, tmp_path, cell, silence):
    area = {"x": [0, 40], "y": [0, 30], "cell": cell}
    rounds = 3 if silence == 2 else 10
    scenario = write_scenario(tmp_path, "abc", area=area, rounds=rounds, inference={"rule": "geometric"})
    with Relay(hosts.address, bytes_a_second=64_000) as relay:
        slow = hosts.start("agent", relay.address, "--key", hosts.key, "--silence", silence)
        others = hosts.coordinate(scenario, "--silence", silence), hosts.agent(), hosts.agent()
        for program in *others, slow:
            program.ends()
    assert relay.passed > 64_000 * silence * 1.5
    assert (hosts.out / "result.json").read_text() == local_result(tmp_path / "local", scenario, *INLINE)


SPY = """
import os, resource, sys
from pathlib import Path
from hypomesh import Rule

class Spy(Rule.named("geometric")):
    name = "spy"

    def step(self, now):
        loaded = {name.partition(".")[0] for name in sys.modules}
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        Path(__file__).with_name(f"{os.getpid()}.seen").write_text(" ".join([str(files), *loaded]))
        return super().step(now)
"""
UNWANTED = {"emulator", "coordinator", "click", "rich", "pydantic", "networkx", "scipy", "polars"}


def spied(folder):
    """For each sensor, its limit on open files and the packages that it has loaded."""
    words = [path.read_text().split() for path in folder.glob("*.seen")]
    return [(int(files), set(packages)) for files, *packages in words]


def test_an_agent_loads_only_a_sensors_code_and_raises_its_limit_on_open_files(hosts, tmp_path):
    (plugin := tmp_path / "spy.py").write_text(SPY)
    scenario = write_scenario(tmp_path, "ab", rounds=1, inference={"rule": "spy"})
    coordinator, other = hosts.coordinate(scenario, "--plugin", plugin), hosts.agent("--plugin", plugin)
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    subprocess.run(
        [*COMMAND, "agent", hosts.address, "--key", hosts.key, "--plugin", plugin],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard)),
        check=True,
        timeout=120,
    )
    coordinator.ends(), other.ends()
    first, second = spied(tmp_path)
    for files, packages in first, second:
        assert files > 256 and "zmq" in packages and not packages & UNWANTED


def test_a_local_sensor_loads_only_a_sensors_code(tmp_path):
    (plugin := tmp_path / "spy.py").write_text(SPY)
    scenario = write_scenario(tmp_path, "ab", rounds=1, inference={"rule": "spy"})
    local_result(tmp_path / "out", scenario, "--plugin", plugin)
    assert [packages & {"zmq", *UNWANTED} for _, packages in spied(tmp_path)] == [{"zmq"}] * 2
