"""The coordinator's socket, as messages to and from each connection."""

import collections
from collections.abc import Iterable

import zmq

from agents.errors import MalformedMessage
from agents.runtime.line import AGAIN, Line
from agents.runtime.messages import FROM_SENSOR, Message, Probe, Reader, Refuse, frames

AT_ONCE, MORE_AT_ONCE = int(zmq.DONTWAIT), int(zmq.DONTWAIT | zmq.SNDMORE)


class Port:
    """A connection is known by its route. Bind `socket` after making this.

    A sensor that chose its own route can come back on it, and its frames go through a `Line`.
    """

    def __init__(self, context: zmq.SyncContext, backlog: int) -> None:
        self.socket = context.socket(zmq.ROUTER)
        self.socket.backlog = backlog
        self.socket.router_mandatory = True  # so that a send tells of a connection that has gone
        self.socket.router_handover = True  # only the sensor may have seen its connection break
        self.socket.hwm = 0  # a long message is many pieces: a full queue would drop some, or stop heartbeats
        self.waits: float | None = None  # seconds, as last set on the socket
        self.readers: dict[bytes, Reader] = collections.defaultdict(lambda: Reader(FROM_SENSOR))
        self.lines: dict[bytes, Line] = collections.defaultdict(Line)

    @property
    def has_message(self) -> bool:
        return bool(self.socket.poll(0))

    def receive(self, seconds: float) -> tuple[bytes, Message | MalformedMessage] | None:
        """A `Probe` stands for a frame that only shows its sender to be there."""
        # pyzmq's `poll` and its multipart calls each cost more than the message does.
        if seconds != self.waits:
            self.socket.rcvtimeo, self.waits = int(seconds * 1000), seconds
        try:
            route = self.socket.recv()
        except zmq.Again:
            return None
        frame = last = self.socket.recv(copy=False)
        while last.more:
            last = self.socket.recv(copy=False)
        data: bytes | None = frame.bytes
        if line := self._line(route):
            if data == AGAIN:
                self._transmit(route, line.kept)
                return route, Probe()
            data = line.take(frame.bytes)
        try:
            return route, Probe() if data is None else self.readers[route].read(data)
        except MalformedMessage as error:
            return route, error

    def send(self, route: bytes, message: Message) -> bool:
        """False if the connection has gone."""
        if (line := self._line(route)) and not isinstance(message, Probe | Refuse):
            return self._transmit(route, [line.number(frame) for frame in frames(message)])
        return self._transmit(route, frames(message))

    def _line(self, route: bytes) -> Line | None:
        return self.lines[route] if route[0] else None  # ZeroMQ's own routes begin with 0

    def _transmit(self, route: bytes, parts: Iterable[bytes]) -> bool:
        try:
            for frame in parts:
                self.socket.send(route, MORE_AT_ONCE)
                self.socket.send(frame, AT_ONCE)
        except zmq.ZMQError as error:
            if error.errno not in (zmq.EAGAIN, zmq.EHOSTUNREACH):  # the first, as a connection is closing
                raise
            return False
        return True
