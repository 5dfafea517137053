"""Sensors, looked up by the names that other tables give them."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from agents.arrays import Flags, Integers
from emulator.scenario.text import did_you_mean, listed, shown
from emulator.tables.reader import Table

IGNORED = -1


class Roster:
    """Letter case is overlooked unless it tells two sensors apart."""

    def __init__(self, ids: list[str]) -> None:
        self.ids = ids
        alike = Counter(name.casefold() for name in ids)
        self._exact = {name: at for at, name in enumerate(ids)}
        self._folded = {name.casefold(): at for at, name in enumerate(ids) if alike[name.casefold()] == 1}

    def find(self, name: str) -> int | None:
        return self._exact.get(name, self._folded.get(name.casefold()))

    def unknown(self, name: str) -> str:
        """The sentences that say that there is no such sensor."""
        if padded := [known for known in self.ids if known.lstrip("0") == name.lstrip("0")]:
            hint = f" Did you mean {shown(padded[0])}? Spreadsheets drop leading zeros."
        else:
            hint = did_you_mean(name, self.ids) or f" The sensors are {listed(self.ids)}."
        return f"there is no sensor {shown(name)}.{hint}"

    def column(
        self, table: Table, column: str, cure: str, needed: Flags | None = None, ignore: Collection[str] = ()
    ) -> Integers:
        """The sensor of each row. IGNORED where `ignore` names it, or a row not needed has none."""
        names, which = table.labels(column, needed)
        used = np.bincount(which if needed is None else which[needed], minlength=len(names))
        sensors = np.full(len(names) + 1, IGNORED, dtype=np.int16)
        for code, name in enumerate(names):
            if name in ignore or not used[code]:
                continue
            if (sensor := self.find(name)) is None:
                table.fail(int((which == code).argmax()), f"{self.unknown(name)} {cure}")
            sensors[code] = sensor
        return sensors[which]
