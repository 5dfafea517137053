"""The coordinator's conversation with sensor processes. It relays nothing between them."""

import contextlib
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import zmq

from agents.blocks import Block, Report
from agents.errors import MalformedMessage, RunError
from agents.membership import Membership
from agents.protocol import PULSE_SECONDS, VERSION, Down, Up
from agents.wire import decode, encode
from coordinator.engine import sensor_failure

STALL_SECONDS = 30.0


class Fleet(Protocol):
    """Where sensor processes come from."""

    join_seconds: float  # how long they may take to say hello
    silence_seconds: float  # after which one is given up

    def launch(self, names: Sequence[str]) -> None: ...

    def diagnose(self, pid: int) -> str | None:
        """What is wrong with a process that has gone quiet, if that can be seen."""

    def dismiss(self, pid: int) -> None:
        """Be rid of a process that was given up."""

    def close(self) -> None: ...


@dataclass
class Peer:
    route: bytes
    name: str | None
    address: str
    pid: int
    heard: float
    sensor: int | None = None
    progress: tuple[int, list[int]] | None = None  # its round, and the neighbours it waits for


class Session:
    """The `Engine` for sensors that are processes, local or not. `socket` is a bound ROUTER."""

    def __init__(self, socket: zmq.SyncSocket, names: Sequence[str], fleet: Fleet) -> None:
        self.socket, self.names, self.fleet = socket, names, fleet
        self.peers: dict[bytes, Peer] = {}
        self.live: dict[int, Peer] = {}
        self.neighbours: dict[int, list[int]] = {}
        self.lost: dict[int, str] = {}
        self.moved = 0.0  # when any sensor last made progress

    def pid_of(self, sensor: int) -> int | None:
        return self.live[sensor].pid if sensor in self.live else None

    def start(self, members: Mapping[int, Membership]) -> None:
        self.fleet.launch([self.names[index] for index in members])
        self._admit(members)
        finished = next(iter(members.values())).first_round - 1
        linking = []
        for index, peer in self.live.items():
            new = [j for j in self.neighbours[index] if j in self.live and (index in members or j in members)]
            if new or index in members:
                self._send(peer, Down.LINK, finished, {j: self.live[j].address for j in new})
                linking.append(index)
        self._gather(Up.READY, linking)

    def crash(self, sensors: Iterable[int]) -> None:
        for index in sensors:
            peer = self.live.pop(index)
            self._send(peer, Down.CRASH)
            del self.peers[peer.route]

    def run(self, blocks: Mapping[int, Block]) -> dict[int, Report]:
        for index, block in blocks.items():
            self._send(self.live[index], Down.RUN, *block)
        replies = self._gather(Up.REPORT, blocks)
        return {index: Report(*replies[index]) for index in blocks if index in self.live}

    def close(self) -> None:
        for peer in self.peers.values():
            self._send(peer, Down.STOP)
        self.fleet.close()

    def _admit(self, members: Mapping[int, Membership]) -> None:
        vacant = {self.names[index]: member for index, member in members.items()}
        deadline = time.monotonic() + self.fleet.join_seconds
        waiting = [peer for peer in self.peers.values() if peer.sensor is None]
        while vacant:
            for peer in waiting:
                name = next(iter(vacant), None) if peer.name is None else peer.name
                if name in vacant:
                    member = vacant.pop(name)
                    peer.sensor = member.index
                    self.live[member.index], self.neighbours[member.index] = peer, list(member.neighbours)
                    self._send(peer, Down.ADMIT, member.as_message())
            if vacant and time.monotonic() > deadline:
                raise RunError(
                    f"{len(vacant)} of {len(members)} sensors did not join within "
                    f"{self.fleet.join_seconds:.0f} s: {_some(vacant)}."
                )
            heard = self._receive() if vacant else None
            waiting = [heard[0]] if heard and heard[1] == Up.HELLO else []

    def _gather(self, kind: Up, sensors: Collection[int]) -> dict[int, list[Any]]:
        """One message of this kind from each of the sensors, except those that are lost first."""
        replies: dict[int, list[Any]] = {}
        awaited = set(sensors)
        began = checked = self.moved = time.monotonic()
        while awaited:
            if (heard := self._receive()) and heard[1] == kind and heard[0].sensor in awaited:
                assert heard[0].sensor is not None
                awaited.remove(heard[0].sensor)
                replies[heard[0].sensor] = heard[2]
                self.moved = heard[0].heard
            now = time.monotonic()
            # Whatever is queued is read first, lest our own backlog be taken for a sensor's silence.
            if now - checked > PULSE_SECONDS / 2 and not self.socket.poll(0):
                checked = now
                self._give_up_on_silent(awaited, began, now)
                if awaited and now - self.moved > self.fleet.silence_seconds + STALL_SECONDS:
                    raise self._stall(awaited)
        return replies

    def _give_up_on_silent(self, awaited: set[int], began: float, now: float) -> None:
        for index in sorted(awaited):
            peer = self.live[index]
            silence = now - max(peer.heard, began)
            if silence > self.fleet.silence_seconds:
                cause: str | None = f"was silent for {self.fleet.silence_seconds:.0f} s"
            else:
                cause = self.fleet.diagnose(peer.pid) if silence > 1.5 * PULSE_SECONDS else None
            if cause:
                awaited.remove(index)
                self.lost[index], self.moved = cause, time.monotonic()
                del self.live[index], self.peers[peer.route]
                self._send(peer, Down.REFUSE, f"it {cause}, and the run went on without it.")
                self.fleet.dismiss(peer.pid)
                for j in self.live.keys() & self.neighbours[index]:
                    self._send(self.live[j], Down.ABSENT, index)

    def _stall(self, awaited: set[int]) -> RunError:
        waits = sorted((progress, index) for index in awaited if (progress := self.live[index].progress))
        behind = [
            f"{self.names[index]} from {self.names[j]}"
            for (now, neighbours), index in waits
            if now == waits[0][0][0]
            for j in neighbours
        ]
        return RunError(
            f"The sensors answer, but nothing reaches {_some(behind)}. Check that they can reach each other."
        )

    def _receive(self) -> tuple[Peer, int, list[Any]] | None:
        """The next message, after dealing with what needs no context. None if there is none for a moment."""
        if not self.socket.poll(100):
            return None
        route, *frames = self.socket.recv_multipart()
        try:
            message = decode(frames[0])
        except MalformedMessage:
            return None
        match message, self.peers.get(route):
            case [Up.HELLO, int(version), *_], None if version != VERSION:
                self._refuse(route, f"it speaks protocol {version}, and the coordinator speaks {VERSION}.")
            case [Up.HELLO, _, str() | None as name, str(address), int(pid)], None:
                if name is not None and name not in self.names:
                    self._refuse(route, f"the scenario has no sensor '{name}'.")
                else:
                    self.peers[route] = Peer(route, name, address, pid, time.monotonic())
                    return self.peers[route], Up.HELLO, []
            case [int(kind), *fields], Peer() as peer:
                peer.heard = time.monotonic()
                if kind == Up.FAILED:
                    raise sensor_failure(
                        str(peer.name if peer.sensor is None else self.names[peer.sensor]), fields[0]
                    )
                if kind == Up.PULSE:
                    self._hear_pulse(peer, *fields)
                return peer, kind, fields
        return None

    def _hear_pulse(self, peer: Peer, now: int, awaited: list[int]) -> None:
        if peer.progress != (now, awaited):
            peer.progress, self.moved = (now, awaited), peer.heard
        self._send(peer, Down.PULSE)

    def _refuse(self, route: bytes, reason: str) -> None:
        self._send(Peer(route, None, "", 0, 0.0), Down.REFUSE, reason)

    def _send(self, peer: Peer, kind: Down, *fields: Any) -> None:
        # A sensor that takes nothing more is found out by its silence.
        with contextlib.suppress(zmq.Again):
            self.socket.send_multipart([peer.route, encode([kind, *fields])], zmq.DONTWAIT)


def _some(names: Collection[str]) -> str:
    shown = list(names)[:8]
    return ", ".join(shown) + (f" and {len(names) - len(shown)} more" if len(names) > len(shown) else "")
