"""Observation selection for scenarios and problem files."""

from typing import TYPE_CHECKING

from agents.errors import InputError

if TYPE_CHECKING:
    from emulator.world import World


def sensing_sensors(world: "World") -> list[int]:
    """The indices, in rising order, of the sensors that take readings. The others still hold and relay."""
    count, wanted = len(world.ids), world.scenario.sensors.sensing
    if wanted is None or wanted == count:
        return list(range(count))
    if wanted > count:
        raise InputError(
            f"sensors.sensing is {wanted}, but there are {count} sensors. Make it {count} or less."
        )
    from coordinator.selection.choose import choose
    from coordinator.selection.fisher import averaged_fisher

    return sorted(choose(averaged_fisher(world.models, world.hypotheses), wanted))
