"""All sensors in this process, with the same encoding and links as real ones."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from agents.blocks import Block, Report
from agents.membership import Membership
from agents.protocol.wire import decode, encode
from agents.sensor import Sensor, describe_failure
from coordinator.control.agenda import Agenda, Exits
from coordinator.control.engine import sensor_failure


class Inline:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.sensors: dict[int, Sensor] = {}
        self.decoded: dict[bytes, Any] = {}  # in the present round
        self.lost: dict[int, str] = {}

    def pid_of(self, sensor: int) -> None:
        return None

    def start(self, members: Mapping[int, Membership]) -> None:
        for index, member in members.items():
            try:
                # Through the wire, so that a rule sees exactly what it would in a process.
                received = Membership.from_message(decode(encode(member.as_message())))
                self.sensors[index] = Sensor(received, self.decoded)
            except (Exception, SystemExit) as error:
                raise sensor_failure(self.names[index], describe_failure(error)) from None

    def crash(self, sensors: Iterable[int]) -> None:
        for index in sensors:
            del self.sensors[index]

    def run(self, blocks: Mapping[int, Block], exits: Exits) -> dict[int, Report]:
        if not blocks:
            return {}
        sensors = self.sensors
        for index, block in blocks.items():
            sensors[index].begin(block)
        reports = {}
        try:
            agenda, cued = Agenda(block.first, block.last, exits), block.cued
            every_round = ((now, blocks) for now in range(block.first, block.last + 1))
            for now, due in chain([next(every_round)], agenda) if cued else every_round:
                sent = {}
                for index in due:
                    sensor = sensors[index]
                    sent[index] = outgoing = sensor.step(now)
                    if cued:
                        agenda.note(index, sensor.next_round(), filter(outgoing.get, outgoing), sensor.done)
                self.decoded.clear()
                for sender, outgoing in sent.items():
                    for receiver, messages in outgoing.items():
                        if messages:
                            sensors[receiver].deliver(now, sender, messages)
            for index in blocks:
                reports[index] = sensors[index].report(agenda.last)
        except (Exception, SystemExit) as error:
            raise sensor_failure(self.names[index], describe_failure(error)) from None
        return reports

    def close(self) -> None:
        self.sensors.clear()
