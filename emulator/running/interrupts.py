"""Ctrl-C and SIGTERM end a run in order."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType

GRACE_SECONDS = 5


class Interruption:
    """The first signal asks for a stop after the current block. A second, or a long wait, stops at once."""

    def __init__(self) -> None:
        self.asked = False

    @contextlib.contextmanager
    def caught(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        # A signal that we were started ignoring stays ignored, as under nohup. SIGINT is ignored in every
        # background job of a script, where a kill -INT is still meant.
        wanted = [
            number
            for number in signals
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN
        ]
        before = {number: signal.signal(number, self._handle) for number in wanted}
        self.timer = threading.Timer(
            GRACE_SECONDS, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]
        )
        try:
            yield
        finally:
            self.timer.cancel()
            for number, handler in before.items():
                signal.signal(number, handler)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self.asked:
            raise KeyboardInterrupt
        self.asked = True
        self.timer.start()
