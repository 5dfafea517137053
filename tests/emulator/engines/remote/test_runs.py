"""`hypomesh coordinate` and `hypomesh agent`, as real processes over loopback TCP."""

import re
import signal
import urllib.request

import psutil
import pytest

from agents.runtime.keys import read_key
from tests.emulator.engines.remote.scenarios import PLUGIN, crash_and_loss, local_result, write_scenario
from tests.scripts import hypomesh_command, wait_until


def test_early_named_and_surplus_sensors_give_the_local_result(hosts, tmp_path):
    (plugin := tmp_path / "mine.py").write_text(PLUGIN)
    scenario = write_scenario(
        tmp_path / "field", "abc", faults=crash_and_loss("b"), model={"kind": "stretched", "sigma": 6.0}
    )
    hosts.key.unlink()
    named = hosts.agent(
        "--plugin", plugin, "--name", "b", "--listen", "127.0.0.2", "--advertise", "127.0.0.2"
    )
    others = [hosts.agent("--plugin", plugin) for _ in range(3)]
    expected = local_result(tmp_path / "local", scenario, "--plugin", plugin)
    coordinator = hosts.coordinate(scenario, "--plugin", plugin)

    assert "Source at" in coordinator.ends()
    assert (hosts.out / "result.json").read_text() == expected
    assert hosts.read("result.json")["agents"]["b"]["status"] == "restarted"
    assert "'b', at tcp://127.0.0.2:" in named.ends()
    assert "Crashed, as the scenario asks" in named.output
    assert sum("This is sensor" in agent.ends() for agent in others) in (2, 3)  # the spare may have become b
    assert hosts.key.stat().st_mode & 0o777 == 0o600
    written = [*hosts.out.rglob("*.*"), *tmp_path.glob("*.log")]
    assert not any(read_key(hosts.key).hex().encode() in path.read_bytes() for path in written)


@pytest.mark.soak
def test_the_rest_finish_without_sensors_that_are_killed_paused_or_stay_down(hosts, tmp_path):
    down = {"kind": "crash", "sensors": ["c"], "from": 2, "until": 29}
    scenario = write_scenario(tmp_path, "abcde", faults=[down])
    coordinator = hosts.coordinate(scenario, "--pace", 0.1, "--silence", 2)
    a, b, c, *others = [hosts.agent("--name", name) for name in "abcde"]
    c.says("Crashed")
    paused = b.sensor
    paused.suspend()
    a.sensor.kill()
    c.process.terminate()

    assert "Lost: 'a'" in coordinator.ends()
    assert hosts.read("resources.json")["lost"] == {
        "a": "lost its connection",
        "b": "lost its connection",
        "c": "did not come back after its crash",
    }
    assert hosts.read("result.json")["estimate"]["confirmed"]
    assert "died of signal 9" in a.ends(1)
    for agent in (c, *others):
        agent.ends()
    paused.resume()
    assert "coordinator is gone" in b.ends(1)


def test_sensors_outlast_a_long_round_but_not_the_coordinator(hosts, tmp_path):
    coordinator = hosts.coordinate(write_scenario(tmp_path, "ab"), "--pace", 3, "--silence", 1, "--watch")
    a, b = [hosts.agent("--silence", 1) for _ in "ab"]
    url = coordinator.says(r"Watch at (\S+)")[1]
    coordinator.says("Sensing")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}frame") as frame:
        assert b'"ok","ok"' in frame.read().replace(b" ", b"")
    coordinator.says("Sensing, round 2 ")
    assert "a and b: cut from round" in hypomesh_command("link", "cut", "a", "b", "--run", hosts.out).stdout

    orphan = a.sensor
    a.process.kill()
    wait_until(lambda: "supervisor has died" in a.output)
    coordinator.process.send_signal(signal.SIGSTOP)  # only the heartbeats can tell
    assert "coordinator is gone" in b.ends(1)
    assert not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE


def test_those_turned_away_are_told_why_and_too_few_end_the_run(hosts, tmp_path):
    (wrong := tmp_path / "wrong").write_text("5" * 64)
    twins = [hosts.agent("--name", "a") for _ in range(2)]
    stranger, unknown = hosts.agent("--key", wrong), hosts.agent("--name", "z")
    keyless, busy = hosts.agent("--key", tmp_path / "none"), hosts.agent("--listen", "127.0.0.1:1x")
    coordinator = hosts.coordinate(write_scenario(tmp_path, "ab"), "--wait", 3)

    assert re.search("Only 1 of 2 sensors joined.*--name` for 'b'", coordinator.ends(1))
    assert not hosts.out.exists()
    assert "does not accept this sensor's key" in stranger.ends(1)
    assert "no sensor 'z'. It has 'a', 'b'" in unknown.ends(1)
    assert "There is no key at" in keyless.ends(2)
    assert "is not an address" in busy.ends(2)
    first, second = sorted(twins, key=lambda twin: twin.process.wait(60))
    first.ends()
    assert "another process has joined as 'a'" in second.ends(1)


def test_bad_input_sends_the_sensors_home(hosts):
    agent = hosts.agent()
    assert "sensors.cont" in hosts.coordinate("--set", "sensors.cont=3").ends(2)
    assert "without needing this process" in agent.ends()


def test_a_plugin_that_a_sensor_lacks_is_named(hosts, tmp_path):
    (plugin := tmp_path / "mine.py").write_text(PLUGIN)
    scenario = write_scenario(tmp_path, "ab", model={"kind": "stretched"})
    coordinator = hosts.coordinate(scenario, "--plugin", plugin)
    equipped, bare = hosts.agent("--plugin", plugin), hosts.agent("--name", "b")
    assert re.search("Sensor b failed:\nThere is no model 'stretched'.*--plugin", coordinator.ends(1))
    bare.ends(1)
    equipped.ends()


def test_an_agent_gives_up_looking(hosts):
    assert "No coordinator was found" in hosts.agent("--wait", 0.1).ends(1)
