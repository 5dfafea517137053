"""The forge faults of a scenario, as their sensors are given them."""

import numpy as np

from agents.adversary import Adversary, Forgery, Liar
from agents.protocol.channel import NEVER
from emulator.scenario.faults import Fault
from emulator.scenario.rule_keys import checked_keys
from emulator.world import World
from emulator.world.truth import point_named


def adversary_of(fault: Fault) -> type[Adversary]:
    return Adversary.named(fault.adversary or Liar.address())


def forgery_of(fault: Fault, world: World, number: int) -> Forgery:
    kind = adversary_of(fault)
    settings = checked_keys(kind, fault.settings or {}, ("settings",))
    return Forgery(number, fault.first, fault.until or NEVER, kind.address(), _target(fault, world), settings)


def _target(fault: Fault, world: World) -> int:
    """By default the first false label, or the place farthest from the truth."""
    hypotheses, at = world.hypotheses, fault.at
    if at is not None:
        return hypotheses.nearest(point_named(at, world.scenario, hypotheses, "at"))
    if hypotheses.labels:
        return int(bool(world.truths) and world.truths[-1][1] == 0 and len(hypotheses) > 1)
    return (
        0 if world.source is None else int(np.square(hypotheses.points - world.source).sum(axis=1).argmax())
    )
