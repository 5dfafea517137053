"""Writing results without ever losing earlier ones."""

import itertools
import os
from datetime import datetime
from pathlib import Path

from agents.errors import InputError


def write_whole(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the new one, never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists and is not an empty folder. Choose another --out.")


def new_folder(wanted: Path | None, stem: str, parent: Path = Path("runs")) -> Path:
    """`wanted` if it is new or empty; without it, a new folder named after `stem` and the time."""
    if wanted is not None:
        require_unused(wanted)
        try:
            wanted.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{wanted} cannot be made: {error.strerror}. Choose another --out.") from error
        return wanted
    parent.mkdir(parents=True, exist_ok=True)
    name = f"{stem}-{datetime.now():%Y%m%d-%H%M%S}"
    attempts = itertools.count(2)
    folder = parent / name
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            folder = parent / f"{name}-{next(attempts)}"
        else:
            return folder
