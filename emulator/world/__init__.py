"""All that a scenario describes, made concrete and checked: sensors, links, hypotheses and readings."""

from emulator.world.building import World, build_world

__all__ = ["World", "build_world"]
