"""A run that is one step of a longer job, which Ctrl-C must end as well."""

import contextlib
import signal
import threading
from collections.abc import Sequence
from pathlib import Path
from types import FrameType
from typing import Any

from emulator.record import Run
from emulator.running.interrupts import Interruption
from emulator.running.launch import Onlooker, run
from emulator.running.network import Network
from emulator.scenario import Scenario


def run_or_raise(scenario: Scenario, onlookers: Sequence[Onlooker] = (), **options: Any) -> Run:
    """As `launch.run`, but a signal raises KeyboardInterrupt once the folder is written.

    So does one that comes too late to cut the run short, which the run's result does not tell of.
    """
    with contextlib.ExitStack() as stack:
        listener = _Listener(stack)
        finished = run(scenario, onlookers=[listener, *onlookers], **options)
    if finished.result["interrupted"] or listener.heard or listener.while_recording.asked:
        raise KeyboardInterrupt
    return finished


class _Listener(Onlooker):
    def __init__(self, stack: contextlib.ExitStack) -> None:
        self.stack, self.heard, self.while_recording = stack, False, Interruption()

    def started(self, network: Network, control_folder: Path) -> None:
        # The run has its own handlers in place now, and puts the earlier ones back when it ends.
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
                self._listen(number)

    def phase(self, name: str) -> None:
        if name == "record":
            self.stack.enter_context(self.while_recording.caught())

    def _listen(self, number: signal.Signals) -> None:
        if callable(handler := signal.getsignal(number)):

            def hear(number: int, frame: FrameType | None) -> None:
                self.heard = True
                handler(number, frame)

            signal.signal(number, hear)
