"""Tables in and out. Reading is in `emulator.tables.reader`, which is heavy to import; writing is light."""

from emulator.tables.writer import write_csv

__all__ = ["write_csv"]
