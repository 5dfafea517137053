"""Which sensors have something to do in which rounds of a block. The others rest, and no tick is needed."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple


class Exits(NamedTuple):
    """Where a block that is cued ends before its last round."""

    chances: Sequence[int] = ()  # the rounds that may end the run: in the first of these once all are done
    hurried: Callable[[], bool] = lambda: False  # in any round after which this is true


class Agenda:
    """All sensors take the block's first round. Tell it of each step, with `note`, before going on.

    It brings `last` forward to one of the `exits`.
    """

    def __init__(self, first: int, last: int, exits: Exits) -> None:
        self.now, self.last = first, last
        self.chances, self.hurried = exits
        self.wakes: dict[int, int] = {}
        self.calendar: dict[int, set[int]] = defaultdict(set)
        self.mail: dict[int, list[int]] = defaultdict(list)  # by receiver: who sent to it in round `now`
        self.undone: set[int] = set()

    def note(self, sensor: int, wake: int, receivers: Iterable[int], done: bool) -> None:
        """The sensor has sent to these, and has no more to do before round `wake` unless it is sent to."""
        if before := self.wakes.pop(sensor, None):
            self.calendar[before].discard(sensor)
        if self.now < wake <= self.last:
            self.wakes[sensor] = wake
            self.calendar[wake].add(sensor)
        for receiver in receivers:
            self.mail[receiver].append(sensor)
        (self.undone.discard if done else self.undone.add)(sensor)

    def __iter__(self) -> Iterator[tuple[int, dict[int, list[int]]]]:
        """Each later round with work: its sensors, and for each those that sent to it in the round before."""
        while not self.hurried():
            if not self.undone and (at := bisect_left(self.chances, self.now)) < len(self.chances):
                self.last = min(self.last, self.chances[at])
            now = self.now + 1 if self.mail else min(self.calendar, default=self.last + 1)
            if now > self.last:
                return
            self.now, due, self.mail = now, self.mail, defaultdict(list)
            for sensor in self.calendar.pop(now, ()):
                del self.wakes[sensor]
                due.setdefault(sensor, [])
            if due:
                yield now, due
        self.last = min(self.last, self.now)
