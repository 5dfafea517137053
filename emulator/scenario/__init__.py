"""The description of a run: its keys, and how it is read and written."""

from emulator.scenario.faults import Fault
from emulator.scenario.loading import load_scenario
from emulator.scenario.saving import save_scenario
from emulator.scenario.schema import Scenario

__all__ = ["Fault", "Scenario", "load_scenario", "save_scenario"]
