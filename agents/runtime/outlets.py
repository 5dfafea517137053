"""The sending end of a link between sensors."""

import collections
import itertools
from functools import cached_property

import msgpack
import zmq

from agents.runtime.liveness import HEARTBEAT_MILLISECONDS
from agents.runtime.messages import PIECE_BYTES

_serials = itertools.count()  # the name that pyzmq would give a monitor may still be bound by a closed one


class Outlet:
    """Over a Unix socket, which loses nothing while both ends live.

    It connects at its first frame. Under an exact rule most links never carry one.
    """

    def __init__(self, context: zmq.SyncContext, address: str) -> None:
        self.context, self.address = context, address

    @cached_property
    def socket(self) -> zmq.SyncSocket:
        socket = self.context.socket(zmq.PUSH)
        socket.sndhwm = 0  # the rounds bound the queue, and two full ones would wait for each other
        socket.linger = 0  # a frame for a neighbour that has gone would keep the context from ending
        self.prepare(socket)
        socket.connect(self.address)
        return socket

    def prepare(self, socket: zmq.SyncSocket) -> None: ...

    def send(self, now: int, frame: bytes) -> None:
        self.socket.send(frame)

    def repair(self) -> None:
        """Send again whatever may have been lost."""

    def close(self) -> None:
        if "socket" in vars(self):
            self.socket.close()


class TcpOutlet(Outlet):
    """ZeroMQ replaces a broken connection silently, and loses what was in flight.

    A neighbour is never two rounds behind, so after each new connection the last two frames go again. A long
    frame goes as pieces, [sender, round, number, count, bytes], so that a slow link shows progress.
    """

    def __init__(self, context: zmq.SyncContext, address: str, sender: int) -> None:
        self.sender = sender
        self.recent: collections.deque[tuple[int, bytes]] = collections.deque(maxlen=2)
        self.connections = 0
        super().__init__(context, address)

    def prepare(self, socket: zmq.SyncSocket) -> None:
        # Only writing reveals a connection that the other end alone has dropped.
        socket.heartbeat_ivl = 4 * HEARTBEAT_MILLISECONDS
        socket.heartbeat_timeout = 0  # whether a neighbour lives is for the coordinator to say
        self.monitor = socket.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED, f"inproc://outlet-{next(_serials)}"
        )

    def send(self, now: int, frame: bytes) -> None:
        self.recent.append((now, frame))
        self._transmit(now, frame)

    def repair(self) -> None:
        before = self.connections
        while self.monitor.poll(0):
            self.monitor.recv_multipart()
            self.connections += 1
        if self.connections > max(before, 1):
            for now, frame in self.recent:
                self._transmit(now, frame)

    def close(self) -> None:
        self.socket.disable_monitor()
        self.monitor.close(linger=0)
        super().close()

    def _transmit(self, now: int, frame: bytes) -> None:
        if len(frame) <= PIECE_BYTES:
            self.socket.send(frame)
            return
        starts = range(0, len(frame), PIECE_BYTES)
        for number, start in enumerate(starts):
            piece = self.sender, now, number, len(starts), frame[start : start + PIECE_BYTES]
            self.socket.send(msgpack.packb(piece))
