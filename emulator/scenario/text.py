"""Users' text: read from their files, and shown back to them in messages."""

import difflib
import gzip
import zlib
from collections.abc import Iterable
from pathlib import Path

from agents.errors import InputError


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file. Name a file in its place.")
        if (size := path.stat().st_size) > limit:
            raise InputError(f"{path} has {size:,} bytes, and the limit is {limit:,}. Use a shorter file.")
        if path.suffix.lower() != ".gz":
            return path.read_bytes()
        with gzip.open(path) as file:
            if len(content := file.read(limit + 1)) > limit:
                raise InputError(
                    f"{path} unpacks to more than the limit of {limit:,} bytes. Use a shorter file."
                )
            return content
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is not a whole gzip file. Copy it again, or unpack it.") from None
    except FileNotFoundError:
        near = did_you_mean(path.name, [other.name for other in path.parent.glob("*")])
        raise InputError(
            f"The file {path} does not exist.{near} Paths in a scenario are relative to it, "
            "and paths on the command line to the working directory."
        ) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def decode(content: bytes, path: Path) -> str:
    """Text with plain line ends, from any encoding that an editor or a spreadsheet saves."""
    import charset_normalizer

    encodings = ["utf_8", "utf_16", "cp1252"]
    valid = charset_normalizer.from_bytes(
        content, cp_isolation=encodings, threshold=1e9, preemptive_behaviour=False
    )
    # The library ranks by how much like prose the text looks, which says nothing about a table.
    found = min(valid, key=lambda match: match.encoding == "cp1252", default=None)
    if found is None or "\0" in (text := str(found)):
        raise InputError(f"{path} is not a text file. Save it as text in UTF-8; a spreadsheet as CSV.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def shown(text: object) -> str:
    """Quoted, short, and with no character that a terminal would act on."""
    whole = str(text)
    return repr(whole if len(whole) <= 60 else whole[:57] + "...")


def listed(names: Iterable[object], most: int = 6) -> str:
    every = list(names)
    more = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(map(shown, every[:most])) + more


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence with a space before it, or nothing."""
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower()[:100], by_lower, n=1)
    return f" Did you mean {shown(by_lower[close[0]])}?" if close else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
