"""While the coordinator waits: telling a sensor that is lost from one that is busy, and noticing a stall."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence

from agents.errors import RunError
from agents.runtime.line import REJOIN_SECONDS
from agents.runtime.messages import PULSE_SECONDS, Probe
from agents.wording import shown
from coordinator.control.admission import Peer
from coordinator.control.fleet import Fleet
from coordinator.control.port import Port

STALL_SECONDS = 30.0  # for which sensors that are all well may wait for each other


class Watchdog:
    """For one wait. `live` and `awaited` are the session's, which keeps them up to date."""

    def __init__(self, port: Port, fleet: Fleet, live: Mapping[int, Peer], awaited: Collection[int]) -> None:
        self.port, self.fleet, self.live, self.awaited = port, fleet, live, awaited
        self.began = self.checked = self.moved = time.monotonic()
        self.missed: dict[bytes, float] = {}  # by route: since when no probe has found it

    def note_progress(self) -> None:
        self.moved = time.monotonic()

    @property
    def is_due(self) -> bool:
        # Whatever is queued is read first, lest our own backlog be taken for a sensor's silence.
        waited = time.monotonic() - max(self.checked, self.moved)
        return waited > PULSE_SECONDS / 2 and not self.port.has_message

    def find_lost(self) -> Iterator[tuple[int, str]]:
        """Each sensor to give up, and why."""
        now = self.checked = time.monotonic()
        # One that has reported can still fail before its last tick reaches a neighbour.
        needed = {j for index in self.awaited if (pulse := self.live[index].pulse) for j in pulse.awaited}
        for index in sorted(needed.union(self.awaited) & self.live.keys()):
            peer = self.live[index]
            silence = now - max(peer.heard, self.began)
            if silence < 1.5 * PULSE_SECONDS:
                continue
            if cause := self.fleet.diagnose(peer.hello.pid):
                yield index, cause
            elif self._is_gone(peer, now):
                yield index, "lost its connection"
            elif index in self.awaited and silence > self.fleet.silence_seconds:
                yield index, f"was silent for {self.fleet.silence_seconds:.0f} s"
            elif index in self.awaited and silence > 3 * PULSE_SECONDS:
                self.note_progress()  # it is busy, and its neighbours are right to wait

    def _is_gone(self, peer: Peer, now: float) -> bool:
        if self.port.send(peer.route, Probe()):
            self.missed.pop(peer.route, None)
            return False
        return now - max(self.missed.setdefault(peer.route, now), peer.heard) > REJOIN_SECONDS

    def require_progress(self, names: Sequence[str]) -> None:
        if not self.awaited or time.monotonic() - self.moved <= STALL_SECONDS:
            return
        pulses = {index: pulse for index in sorted(self.awaited) if (pulse := self.live[index].pulse)}
        earliest = min((pulse.round for pulse in pulses.values()), default=0)
        behind = [
            f"{shown(names[index])} at {self.live[index].hello.address} from {shown(names[j])}"
            for index, pulse in pulses.items()
            if pulse.round == earliest
            for j in pulse.awaited
        ]
        some = ", ".join(behind[:6])
        raise RunError(
            f"The sensors answer, but nothing reaches {some}. Check that they can reach each other."
        )
