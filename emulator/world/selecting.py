"""Which sensors take readings."""

from emulator.world import World


def sensing_sensors(world: World) -> list[int]:
    """The indices, in rising order, of the sensors that take readings. The others still hold and relay."""
    count, wanted = len(world.ids), world.scenario.sensors.sensing
    if wanted is None or wanted == count:
        return list(range(count))
    from coordinator.selection import observations_of, select_indices

    return sorted(select_indices(observations_of(world.models, world.hypotheses), wanted))
