"""A sensor's ZeroMQ sockets to its neighbours, which keep the rounds in step."""

from collections.abc import Callable, Mapping, Sequence

import msgpack
import zmq

from agents.runtime.outlets import Outlet, TcpOutlet

IDLE_MILLISECONDS = 200
QUEUED_FRAMES = 64  # from one neighbour, which is then made to wait
WHOLE = {bytes}  # what a frame holds, unless it is a piece of a long one
FILES_A_NEIGHBOUR = 5  # over TCP: a connection each way, the outlet, and both ends of its monitor


class Mesh:
    """A link carries at most one frame a round: [sender, round, messages…]. With no message it is a tick."""

    def __init__(self, context: zmq.SyncContext, address: str) -> None:
        self.context = context
        self.index = -1
        self.inlet = context.socket(zmq.PULL)
        self.inlet.rcvhwm = QUEUED_FRAMES
        self.inlet.rcvtimeo = IDLE_MILLISECONDS
        self.inlet.maxmsgsize = 2**30
        self.inlet.backlog = 4096
        self.inlet.bind(address)
        self.outlets: dict[int, Outlet] = {}
        self.known: set[int] = set()  # neighbours now or before
        self.early: dict[int, list[bytes]] = {}  # from neighbours that are one round ahead
        self.unfinished: dict[tuple[int, int], dict[int, bytes]] = {}  # by sender and round: pieces
        self.awaited: set[int] = set()
        self.pack = msgpack.Packer(buf_size=1024).pack
        self.tick_bytes = self.rejected = self.pieces = 0

    @property
    def address(self) -> str:
        return self.inlet.getsockopt_string(zmq.LAST_ENDPOINT)

    def connect(self, neighbour: int, address: str) -> None:
        self.disconnect(neighbour)
        self.known.add(neighbour)
        self.outlets[neighbour] = (
            TcpOutlet(self.context, address, self.index)
            if address.startswith("tcp:")
            else Outlet(self.context, address)
        )

    def disconnect(self, neighbour: int) -> None:
        if outlet := self.outlets.pop(neighbour, None):
            outlet.close()
        self.awaited.discard(neighbour)
        self.early.pop(neighbour, None)
        self.unfinished = {key: pieces for key, pieces in self.unfinished.items() if key[0] != neighbour}

    def repair(self) -> None:
        """Call it whenever there is nothing to do: a neighbour may be waiting for a frame that was lost."""
        for outlet in self.outlets.values():
            outlet.repair()

    def exchange(
        self,
        now: int,
        outgoing: Mapping[int, Sequence[bytes]],
        neighbours: Sequence[int],
        while_idle: Callable[[], None],
    ) -> dict[int, list[bytes]]:
        """Send this round's frame to each of `neighbours`, and wait for theirs."""
        self.send(now, outgoing, neighbours)
        return self.collect(now, neighbours, while_idle)

    def send(self, now: int, outgoing: Mapping[int, Sequence[bytes]], neighbours: Sequence[int]) -> None:
        previous: Sequence[bytes] = ()
        tick = frame = self.pack((self.index, now))
        overhead = len(tick)
        for j in neighbours:
            messages = outgoing.get(j, ())
            if messages is not previous:
                previous = messages
                frame = self.pack((self.index, now, *messages)) if messages else tick
                overhead = len(frame) - sum(map(len, messages))
            if outlet := self.outlets.get(j):
                outlet.send(now, frame)
                self.tick_bytes += overhead

    def collect(
        self, now: int, senders: Sequence[int], while_idle: Callable[[], None]
    ) -> dict[int, list[bytes]]:
        arrived, self.early = self.early, {}
        self.awaited = (self.outlets.keys() & senders) - arrived.keys()
        while self.awaited:
            try:
                if self._take(self.inlet.recv(), now, arrived):
                    continue
            except zmq.Again:
                self.repair()
            except (ValueError, TypeError, LookupError, msgpack.UnpackException):
                self.rejected += 1
            while_idle()  # also amid pieces or junk, which must not keep the coordinator from being heard
        return arrived

    def _take(self, frame: bytes, now: int, arrived: dict[int, list[bytes]]) -> bool:
        """Whether it brought a neighbour's round. A repeat does not, and junk raises."""
        sender, sent_in, *content = msgpack.unpackb(frame)
        if sender not in self.known or sent_in > now + 1:
            raise ValueError("out of turn")
        due = sent_in == now and sender in self.awaited
        if not due and (sent_in <= now or sender in self.early or sender not in self.outlets):
            return False
        if not WHOLE.issuperset(map(type, content)):
            number, count, data = content
            pieces = self.unfinished.setdefault((sender, sent_in), {})
            self.pieces += number not in pieces
            pieces[number] = data
            if len(pieces) < count:
                return False
            del self.unfinished[sender, sent_in]
            return self._take(b"".join(pieces[place] for place in range(count)), now, arrived)
        if due:
            self.awaited.remove(sender)
            arrived[sender] = content
        else:
            self.early[sender] = content
        return True
