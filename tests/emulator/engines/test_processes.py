import json
import os
import signal
import subprocess
import tomllib
from collections import Counter
from pathlib import Path

import msgpack
import psutil
import pytest
import tomli_w
import zmq

from agents.errors import InputError
from emulator.engines.control import ask, find_run
from tests import oracle
from tests.fields import field, run_field, world_of
from tests.scripts import COMMAND, hypomesh_command, is_alive, wait_until

WORLD = world_of(field(sensors=6, degree=4.5))
A, B = (WORLD.ids[index] for index in WORLD.links[0])
EVERY_FAULT = [
    {"kind": "loss", "rate": 0.1},
    {"kind": "loss", "rate": 0.2, "burst": 3, "from": 5, "until": 60},
    {"kind": "cut", "links": [[A, B]], "one_way": True, "from": 2},
    {"kind": "delay", "rounds": 1, "jitter": 2, "until": 90},
    {"kind": "duplicate", "rate": 0.2},
    {"kind": "bandwidth", "bytes": 150, "queue": 2, "until": 30},
    {"kind": "flap", "up": 40, "down": 4},
    {"kind": "partition", "sensors": ["s01", "s02"], "from": 8, "until": 55},
    {"kind": "crash", "sensors": ["s03", "s04"], "from": 4, "until": 9},
    {"kind": "crash", "sensors": ["s05"], "from": 7},
    {"kind": "crash", "sensors": ["s06"], "until": 3},
]


def six(**more):
    return field(sensors=6, degree=4.5, **more)


@pytest.mark.parametrize("faults", [[], EVERY_FAULT], ids=["clean", "faulty"])
@pytest.mark.parametrize("rule", ["tree", "partial", "geometric", "gaussian", "central"])
def test_both_engines_write_the_same_result(tmp_path, rule, faults):
    for engine in ("inline", "processes"):
        run_field(six(rule=rule, faults=faults, settle_rounds=600), engine, out=tmp_path / engine)
    for name in ("result.json", "posterior.csv", "rounds.csv"):
        assert (tmp_path / "inline" / name).read_bytes() == (tmp_path / "processes" / name).read_bytes()


def test_each_sensor_is_a_process_that_is_measured():
    agents = run_field(six(), "processes").resources["agents"].values()
    assert len({agent["pid"] for agent in agents} - {os.getpid()}) == 6
    assert all(0 < agent["uss"] <= agent["pss"] and agent["cpu_seconds"] >= 0 for agent in agents)


TAP = """
import os, zmq
receive = zmq.Socket.recv
def tapped(socket, *arguments, **options):
    frame = receive(socket, *arguments, **options)
    if socket.type == zmq.PULL:
        with open(os.path.join(os.path.dirname(__file__), f"{os.getpid()}.frames"), "ab") as file:
            file.write(frame)
    return frame
zmq.Socket.recv = tapped
"""


def test_byte_counts_are_what_crossed_the_sockets(tmp_path):
    (tmp_path / "tap.py").write_text(TAP)
    finished = run_field(six(), "processes", plugins=[tmp_path / "tap.py"])
    sizes, messages, whole = Counter(), Counter(), 0
    for name, usage in finished.resources["agents"].items():
        frames = (tmp_path / f"{usage['pid']}.frames").read_bytes()
        whole += len(frames)
        unpacker = msgpack.Unpacker()
        unpacker.feed(frames)
        for sender, _, *carried in unpacker:
            sizes[finished.ids[sender], name] += sum(map(len, carried))
            messages[finished.ids[sender], name] += len(carried)
    result = finished.result
    assert Counter({(link["src"], link["dst"]): link["bytes"] for link in result["links"]}) == sizes
    assert Counter({(link["src"], link["dst"]): link["sent"] for link in result["links"]}) == messages
    for name, agent in result["agents"].items():
        assert agent["bytes_sent"] == sum(size for (src, _), size in sizes.items() if src == name)
        assert agent["bytes_received"] == sum(size for (_, dst), size in sizes.items() if dst == name)
    assert whole == result["bytes"] + sum(
        usage["tick_bytes"] for usage in finished.resources["agents"].values()
    )


class Going:
    """`hypomesh run` in the background, once its rounds have begun."""

    def __init__(self, folder, settings, pace):
        folder.mkdir()
        (folder / "field.toml").write_text(tomli_w.dumps(settings))
        self.out = folder / "out"
        arguments = ["run", folder / "field.toml", "--out", self.out, "--pace", str(pace)]
        self.launcher = subprocess.Popen(
            [*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        assert any(line.startswith("Sensing") for line in self.launcher.stderr)
        self.control = find_run(self.out)
        self.family = psutil.Process(self.launcher.pid).children(recursive=True)

    def status(self, after=0):
        while (status := ask(self.control, {"action": "status"}))["round"] <= after:
            pass
        return status

    def finish(self):
        self.stdout, self.stderr = self.launcher.communicate(timeout=60)
        wait_until(lambda: not any(map(is_alive, self.family)), 10)
        return (
            json.loads((self.out / "result.json").read_text())
            if (self.out / "result.json").exists()
            else None
        )


@pytest.fixture
def start(tmp_path):
    started = []

    def start(settings, pace=0.02):
        started.append(Going(tmp_path / str(len(started)), settings, pace))
        return started[-1]

    yield start
    for going in started:
        going.launcher.kill()
        going.launcher.wait()


@pytest.mark.parametrize(
    ("signal_number", "told"), [(signal.SIGKILL, "was killed"), (signal.SIGSTOP, "was stopped")]
)
def test_a_sensor_lost_from_outside_is_named_and_the_rest_finish(start, signal_number, told):
    going = start(six(rounds=80))
    os.kill(going.status()["agents"]["s02"]["pid"], signal_number)
    result = going.finish()
    assert going.launcher.returncode == 0
    assert f"s02 {told}" in going.stderr and told in going.stdout
    assert result["agents"]["s02"]["status"] == "lost"
    assert result["estimate"]["confirmed"]
    expected = oracle.posterior(world_of(six(rounds=80)), dict.fromkeys([0, 2, 3, 4, 5], 1))
    assert result["estimate"]["probability"] == pytest.approx(expected.max(), abs=0.002)


def test_a_crash_kills_the_process_and_a_restart_is_a_new_one(start):
    going = start(six(rounds=10**5))
    before = psutil.Process(going.status()["agents"]["s02"]["pid"])
    crashed = ask(going.control, {"action": "fault", "fault": {"kind": "crash", "sensors": ["s02"]}})
    assert going.status(crashed)["agents"]["s02"]["status"] == "crashed"
    before.wait(10)
    healed = ask(going.control, {"action": "fault", "fault": {"kind": "heal", "sensors": ["s02"]}})
    agent = going.status(healed)["agents"]["s02"]
    assert agent["status"] == "restarted"
    assert agent["pid"] != before.pid and psutil.pid_exists(agent["pid"])


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_launcher(start, signal_number):
    going = start(six(rounds=10**6), pace=0)
    reached = going.status(20)["round"]
    assert len(going.family) == 7
    going.launcher.send_signal(signal_number)
    result = going.finish()
    assert not list(going.out.glob(".*")) and not going.control.exists()
    if signal_number == signal.SIGKILL:
        assert result is None
    else:
        assert going.launcher.returncode == 1 and "Traceback" not in going.stderr
        assert result["interrupted"] and not result["estimate"]["confirmed"]
        assert result["rounds"] >= reached and result["bytes"] > 0


def test_a_run_outlives_the_process_that_forks_its_sensors(start):
    settings = six(rounds=90, faults=[{"kind": "crash", "sensors": ["s02"], "from": 70, "until": 80}])
    going = start(settings)
    going.family[0].kill()
    assert going.finish() == run_field(settings).result
    assert going.launcher.returncode == 0


def test_orphaned_sensors_still_end_with_the_launcher(start):
    going = start(six(rounds=10**6))
    going.family[0].kill()
    going.launcher.kill()
    assert going.finish() is None and not going.control.exists()


def test_a_run_that_loses_every_sensor_fails(start):
    going = start(six(rounds=10**6))
    for sensor in going.family[1:]:
        sensor.kill()
    assert {agent["status"] for agent in going.finish()["agents"].values()} == {"lost"}
    assert going.launcher.returncode == 1 and "No sensor was left" in going.stderr


def test_a_second_interrupt_ends_a_run_that_is_stuck(start):
    going = start(six(rounds=10**6), pace=0)
    going.status(20)
    for sensor in going.family:
        sensor.suspend()
    going.launcher.send_signal(signal.SIGTERM)
    going.launcher.send_signal(signal.SIGINT)
    assert going.finish()["interrupted"]


@pytest.mark.soak
def test_live_actions_are_recorded_so_that_the_run_repeats(start, tmp_path):
    # This rule does not look ahead to the end of sensing, so a shorter run sends the same until then.
    going = start(six(rounds=10**5, rule="geometric"), pace=0.01)
    for action in (
        ["cut", A, B],
        ["heal", B, A],
        ["loss", A, B, "--rate", 0.4, "--one-way"],
        ["delay", A, B],
    ):
        assert hypomesh_command("link", *action, "--run", going.out).returncode == 0
    assert hypomesh_command("sensor", "spoof", A, B, "--at", 5, 5, "--run", going.out).returncode == 0
    refused = hypomesh_command("link", "cut", A, "nobody", "--run", going.out)
    assert refused.returncode == 2 and "nobody" in refused.stderr
    assert "delay, loss" in hypomesh_command("status", "--run", going.out).stdout
    going.status(going.status()["round"] + 20)
    going.launcher.terminate()
    live = going.finish()
    saved = going.out / "scenario.toml"
    assert [fault["kind"] for fault in tomllib.loads(saved.read_text())["faults"]] == [
        "cut",
        "heal",
        "loss",
        "delay",
        "spoof",
    ]
    shortened = ["--set", f"rounds={live['rounds']}", "--set", "settle_rounds=0"]
    assert hypomesh_command("run", saved, *shortened, "--out", tmp_path / "again").returncode == 0
    assert sum(link["dropped"] for link in live["links"]) > 0
    again = json.loads((tmp_path / "again" / "result.json").read_text())
    assert (again["links"], again["estimate"]) == (live["links"], live["estimate"])


def test_two_runs_at_once_do_not_meet_and_junk_is_dropped(start):
    # Each launcher is held, so that neither run can end before the test has done its part.
    talking = six(rounds=150, rule="geometric")  # a sensor that rests does not read its socket
    first = start(talking)
    first.launcher.send_signal(signal.SIGSTOP)
    second = start(six(rounds=60, seed=2))
    second.launcher.send_signal(signal.SIGSTOP)
    with pytest.raises(InputError, match="Several runs"):
        find_run(None)
    sockets = Path(first.family[0].cmdline()[-1])
    junk = [
        b"",
        b"\xc1",
        msgpack.packb([0, 10**6]),
        msgpack.packb([99, 1]),
        msgpack.packb([[], 1, 2]),
        bytes(2**20),
    ]
    with zmq.Context() as context, context.socket(zmq.PUSH) as socket:
        socket.connect(f"ipc://{sockets}/0")
        for frame in junk:
            socket.send(frame)
    for going in first, second:
        going.launcher.send_signal(signal.SIGCONT)
    assert second.finish() == run_field(six(rounds=60, seed=2)).result
    result = first.finish()
    assert result["agents"]["s01"]["messages_rejected"] == len(junk)
    result["agents"]["s01"]["messages_rejected"] = 0
    assert result == run_field(talking).result


SLOW = """
import os, zmq
from agents.runtime.mesh import Mesh
send = Mesh.send
def noted(self, now, *arguments):
    if self.index == 0:
        sum(range(100_000))
    with open(os.path.join(os.path.dirname(__file__), "order"), "a") as file:
        file.write(f"{self.index} {now}\\n")
    return send(self, now, *arguments)
Mesh.send = noted
"""


def test_no_sensor_runs_ahead_of_a_slow_neighbour(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW)
    run_field(six(rounds=50, rule="geometric"), "processes", plugins=[tmp_path / "slow.py"])
    reached, lead = [0] * 6, 0
    for line in (tmp_path / "order").read_text().splitlines():
        index, reached[index] = map(int, line.split())
        lead = max(lead, *(abs(reached[i] - reached[j]) for i, j in WORLD.links))
    assert lead == 1
