"""The default rule: evidence summed on trees, then confirmed by the whole network."""

from agents.rules.tree.rule import Tree

__all__ = ["Tree"]
