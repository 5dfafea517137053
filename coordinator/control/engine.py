"""What the coordinator needs from whatever runs the sensors."""

from collections.abc import Iterable, Mapping
from typing import Protocol

from agents.blocks import Block, Report
from agents.errors import RunError
from agents.membership import Membership
from coordinator.control.agenda import Exits


class Engine(Protocol):
    lost: dict[int, str]  # sensors that failed without a fault in the scenario, and how

    def pid_of(self, sensor: int) -> int | None:
        """None for a sensor that is down, or has no process of its own."""

    def start(self, members: Mapping[int, Membership]) -> None:
        """Start these sensors with empty state, and return when their links are proven."""

    def crash(self, sensors: Iterable[int]) -> None: ...

    def run(self, blocks: Mapping[int, Block], exits: Exits) -> dict[int, Report]:
        """Run every live sensor through the same rounds. One that is lost meanwhile gives no report."""

    def close(self) -> None: ...


def sensor_failure(name: str, traceback: str) -> RunError:
    return RunError(f"Sensor {name} failed:\n{traceback}")
