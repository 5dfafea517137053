"""Errors, sorted by culprit."""


class InputError(ValueError):
    """The user's input is wrong. The message names the cause and the cure; commands exit with 2."""


class RunError(RuntimeError):
    """Good input, but the work could not be finished. Commands exit with 1."""


class MalformedMessage(Exception):
    """A peer sent something that the protocol does not allow. It is counted and dropped."""
