"""First scenarios: named examples, and one fitted to a user's sensors."""

from emulator.examples.catalogue import EXAMPLES
from emulator.examples.starting import init

__all__ = ["EXAMPLES", "init"]
