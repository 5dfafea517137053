"""Observation selection for scenarios and problem files."""

import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from agents.errors import InputError

if TYPE_CHECKING:
    from coordinator.selection import Problem
    from emulator.world import World

LARGEST_ARRAYS = 2**31  # bytes, unpacked


def sensing_sensors(world: "World") -> list[int]:
    """The indices, in rising order, of the sensors that take readings. The others still hold and relay."""
    count, wanted = len(world.ids), world.scenario.sensors.sensing
    if wanted is None or wanted == count:
        return list(range(count))
    from coordinator.selection import averaged_fisher, select_indices

    return sorted(select_indices(averaged_fisher(world.models, world.hypotheses), wanted))


def load_problem(path: Path, settings: Sequence[str] = ()) -> tuple["Problem", "World | None"]:
    """The problem in an .npz file or a scenario, and the scenario's world."""
    if path.suffix.lower() in (".npz", ".npy") or zipfile.is_zipfile(path):
        if settings:
            raise InputError(f"--set changes a scenario, and {path} is an .npz file. Leave it out.")
        try:
            return _read_arrays(path), None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    from coordinator.selection import averaged_fisher
    from emulator.scenario import load_scenario
    from emulator.world import build_world

    world = build_world(load_scenario(path, settings))
    return averaged_fisher(world.models, world.hypotheses), world


def _read_arrays(path: Path) -> "Problem":
    from numpy.lib.npyio import NpzFile

    from coordinator.selection import localisation, phase_retrieval, quadratic

    forms: dict[str, Callable[..., Problem]] = {
        "Z": quadratic,
        "a": phase_retrieval,
        "positions": localisation,
    }
    name = "The file"
    try:
        with zipfile.ZipFile(path) as listing:
            size = sum(member.file_size for member in listing.infolist())
        if size > LARGEST_ARRAYS:
            raise InputError(
                f"The arrays take {size / 2**30:.1f} GiB, and the limit is {LARGEST_ARRAYS / 2**30:g} GiB. "
                "Use fewer candidates, or for phase retrieval save a in place of Z and h."
            )
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
            form = next((key for key in forms if key in archive), "Z")
            needed = [form, *["h"] * (form == "Z"), "sigma", "mean", "cov"]
            if missing := [key for key in needed if key not in archive]:
                raise InputError(
                    f"There is no array {' or '.join(missing)} among {archive.files[:10]}. "
                    "Save it with numpy.savez(file, Z=Z, h=h, sigma=sigma, mean=mean, cov=cov)."
                )
            if form != "Z" and "h" in archive:
                raise InputError(f"h goes with Z, and the file has {form}. Add Z, or leave out h.")
            arrays = []
            for name in needed:
                arrays.append(archive[name])
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror or error}.") from None
    except (ValueError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{name} cannot be read: {str(error).rstrip('.')}. Save arrays of plain numbers with numpy.savez."
        ) from None
    return forms[form](*arrays)
