"""How far a run's answer can be trusted, worked out by an observer once the run is over."""

from emulator.assessment.geography import geojson
from emulator.assessment.verdict import Assessment, assess

__all__ = ["Assessment", "assess", "geojson"]
