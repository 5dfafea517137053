"""The map of a run in progress, in a browser."""

from emulator.watch.view import LiveView

__all__ = ["LiveView"]
