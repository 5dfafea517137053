"""What was left out of the input, for the summary and for result.json."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Remarks:
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, Any] = field(default_factory=dict)

    def skip(self, key: str, amount: Any, sentence: str) -> None:
        """Record an amount, unless it is zero or empty."""
        if amount:
            self.skipped[key] = amount
            self.notes.append(sentence)
