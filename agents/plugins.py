"""Rules, models and objectives are found by name: built in, from a plug-in file, or an entry point."""

import sys
import zlib
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Self

from agents.errors import InputError

_PLUGIN_PREFIX = "hypomesh_plugin_"
_classes: dict[tuple[str, str], Any] = {}


class Named:
    """A subclass that sets `name` can be chosen by that name in a scenario."""

    family: ClassVar[str]  # "rule", "model" or "objective"; entry points are in the group hypomesh.<family>s
    name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            return
        taken = _classes.get((cls.family, cls.name))
        if taken and taken.__module__.startswith(("agents.", "coordinator.")):
            raise InputError(f"The {cls.family} name '{cls.name}' is built in. Give {cls.__name__} another.")
        _classes[cls.family, cls.name] = cls

    @classmethod
    def named(cls, name: str) -> type[Self]:
        if (cls.family, name) not in _classes:
            # Imported late: it costs every sensor process memory, and few runs need it.
            from importlib.metadata import entry_points

            installed = entry_points(group=f"hypomesh.{cls.family}s")
            if name not in installed.names:
                known = {known for family, known in _classes if family == cls.family} | installed.names
                raise InputError(
                    f"There is no {cls.family} '{name}'. Choose from {', '.join(sorted(known))}, "
                    "or give your own with --plugin FILE."
                )
            _classes[cls.family, name] = installed[name].load()
        found: type[Self] = _classes[cls.family, name]
        return found


def load_plugin(path: Path) -> None:
    """Run a user's file, so that the classes in it can be found by name."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"The plug-in {path} cannot be read: {error.strerror}.") from error
    module = ModuleType(f"{_PLUGIN_PREFIX}{zlib.crc32(bytes(path.resolve())):x}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
