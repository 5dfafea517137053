"""Telling a peer that is busy from one that is gone."""

import sys
import time
from collections.abc import Callable

import zmq

from agents.errors import RunError
from agents.runtime.line import REJOIN_SECONDS

HEARTBEAT_MILLISECONDS = 500
REJECTED = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
HUNG_UP = zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL  # as a CURVE server does on a greeting that it cannot decrypt


def hang_up_after(socket: zmq.SyncSocket, silence: float) -> None:
    """Close any connection of this socket that is silent for that many seconds.

    libzmq's own thread sends and answers the heartbeats, so they go on while Python plans or computes, and
    stop when a process is paused or cut off.
    """
    socket.heartbeat_ivl = HEARTBEAT_MILLISECONDS
    socket.heartbeat_timeout = int(silence * 1000)


class Lifeline:
    """A sensor's connection to the coordinator. Make it before the socket connects."""

    def __init__(
        self,
        socket: zmq.SyncSocket,
        coordinator: str,
        wait: float,
        silence: float,
        rejoin: Callable[[], None],
    ) -> None:
        """`rejoin` is called for each connection after the first."""
        hang_up_after(socket, silence)
        socket.handshake_ivl = 0  # `wait` is the limit, so that a slow handshake is not taken for a wrong key
        self.coordinator, self.wait, self.rejoin = coordinator, wait, rejoin
        self.monitor = socket.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED
            | zmq.EVENT_DISCONNECTED
            | zmq.EVENT_CONNECT_RETRIED
            | REJECTED
            | HUNG_UP
        )
        self.joined = self.rejected = False
        self.hang_ups = 0
        self.troubled: float | None = None

    def is_cut(self, quiet: float) -> bool:
        """Raises RunError if the other end is there, but does not let this sensor in."""
        while self.monitor.poll(0):
            # pyzmq's parser would import asyncio into every sensor.
            event = int.from_bytes(self.monitor.recv_multipart()[0][:2], sys.byteorder)
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                if self.joined:
                    self.rejoin()
                self.joined, self.troubled = True, None
            else:
                self.troubled = self.troubled or time.monotonic()
                self.hang_ups += event == HUNG_UP
                self.rejected |= bool(event & REJECTED) or self.hang_ups > 2
        failing = bool(self.troubled and time.monotonic() - self.troubled > REJOIN_SECONDS)
        if self.joined:
            return failing
        if quiet < self.wait and not failing:
            return False
        if self.rejected:
            raise RunError(
                f"{self.coordinator} does not accept this sensor's key. Give --key a copy of the "
                "coordinator's key file, and check that the address is the coordinator's."
            )
        if not self.troubled:
            raise RunError(f"{self.coordinator} did not answer in {self.wait:g} s. Is that the coordinator?")
        return True
