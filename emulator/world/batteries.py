"""What each sensor's radio has spent, and when its battery runs out."""

import math
from collections.abc import Iterable, Mapping

from agents.blocks import Report
from agents.errors import InputError
from agents.links.profile import PER_COULOMB
from agents.links.radio import Usage
from agents.protocol.channel import NEVER
from agents.wording import listed, nearest_or_all
from emulator.scenario.radio import Radio
from emulator.world import World

COULOMBS_PER_MAH = 3.6


class Batteries:
    """A battery outlives its sensor's crashes and restarts, so it is kept here and not in the sensor."""

    def __init__(self, world: World, radio: Radio) -> None:
        mains = set(radio.mains or ())
        if unknown := sorted(mains - set(world.ids)):
            raise InputError(
                f"radio.mains names {listed(unknown)}, but there is no such sensor."
                + nearest_or_all(unknown[0], world.ids)
            )
        self.radio, self.profile = radio, radio.profile(world.period if world.scenario.readings else None)
        full = radio.battery_mah * COULOMBS_PER_MAH * PER_COULOMB
        self.capacity = [math.inf if name in mains else full for name in world.ids]
        self.usage = [Usage() for _ in world.ids]
        self.flat_from: dict[int, int] = {}  # the first round that each spent sensor missed

    def drain(self, reports: Mapping[int, Report]) -> None:
        for index, report in reports.items():
            self.usage[index] += Usage(*report.radio)

    def flat_in(self, now: int) -> set[int]:
        """The sensors that have no charge left for this round."""
        for index, usage in enumerate(self.usage):
            if usage.charge >= self.capacity[index]:
                self.flat_from.setdefault(index, now)
        return set(self.flat_from)

    def safe_rounds(self, alive: Iterable[int], degree: int) -> int:
        """How long a block may be, so that no battery can run out before its last round."""
        left = min((self.capacity[index] - self.usage[index].charge for index in alive), default=0)
        return max(1, int(min(left / max(self.profile.most_charge(degree), 1), NEVER)))
