"""First scenarios: named examples, and one fitted to a user's sensors."""

from emulator.jobs.first_scenario.starting import init

__all__ = ["init"]
