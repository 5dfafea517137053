"""Update rules: readings and messages in, messages out. No I/O and no clock."""

from agents.rules.base import Answer, Rule
from agents.rules.central import Central
from agents.rules.gaussian import Gaussian
from agents.rules.partial import Partial, PartialRaw
from agents.rules.pooling import Geometric, Linear
from agents.rules.tally import log_sum, normalised
from agents.rules.tree import Tree

__all__ = [
    "Answer",
    "Central",
    "Gaussian",
    "Geometric",
    "Linear",
    "Partial",
    "PartialRaw",
    "Rule",
    "Tree",
    "log_sum",
    "normalised",
]
