"""Frames between a sensor and a coordinator on another host, of which a reset connection loses none.

ZeroMQ connects again by itself, but drops what was in flight. So frames are numbered, and kept until the
other end has counted them. On each new connection the sensor sends its kept frames and `AGAIN`, to which
the coordinator answers with its own.
"""

import collections
import struct

REJOIN_SECONDS = 3.0  # for which a connection may keep failing
MARK = b"\xc1"  # no msgpack begins with this
AGAIN = MARK + b"again"
HEADER = struct.Struct("<cQQ")  # the mark, the frame's number, and how many its sender has heard


class Line:
    def __init__(self) -> None:
        self.sent = self.heard = 0
        self.kept: collections.deque[bytes] = collections.deque()

    def number(self, frame: bytes) -> bytes:
        self.sent += 1
        self.kept.append(HEADER.pack(MARK, self.sent, self.heard) + frame)
        return self.kept[-1]

    def take(self, data: bytes) -> bytes | None:
        """None for a repeat, or for one after a gap, which will come again. One with no number passes."""
        if len(data) < HEADER.size or not data.startswith(MARK):
            return data
        _, number, heard = HEADER.unpack_from(data)
        while self.kept and len(self.kept) > self.sent - heard:
            self.kept.popleft()
        if number != self.heard + 1:
            return None
        self.heard = number
        return data[HEADER.size :]
