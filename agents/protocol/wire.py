"""Messages as bytes: msgpack, with NumPy arrays as extension types."""

import math
from functools import lru_cache, partial
from typing import Any

import msgpack
import numpy as np

from agents.errors import MalformedMessage

# The extension code of a one-dimensional array is its type's place in this list.
_TYPES = [
    np.dtype(name)
    for name in ("<f4", "<f8", "<f2", "u1", "<u2", "<u4", "<u8", "i1", "<i2", "<i4", "<i8", "?")
]
_TYPE_OF = dict(enumerate(_TYPES))
_CODES = {dtype: code for code, dtype in enumerate(_TYPES)}
_SHAPED = 64  # [shape, flat array]


def _pack_numpy(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray) or value.dtype not in _CODES:
        raise TypeError(f"a message holds numbers, text, bytes, lists, dicts and arrays, not {value!r}")
    if value.ndim == 1:
        return tuple.__new__(msgpack.ExtType, (_CODES[value.dtype], value.tobytes()))
    return msgpack.ExtType(_SHAPED, encode([value.shape, value.ravel()]))


def _unpack_numpy(code: int, data: bytes, shaped: bool = True) -> Any:
    if code in _TYPE_OF:
        return np.frombuffer(data, _TYPE_OF[code])
    if code != _SHAPED or not shaped:
        raise ValueError(f"unknown array type {code}")
    shape, flat = msgpack.unpackb(data, ext_hook=partial(_unpack_numpy, shaped=False))
    return flat.reshape(shape)


@lru_cache(maxsize=64)
def _header(dtype: Any, count: int) -> bytes:
    """What goes before the bytes of such a vector, when it is a whole message."""
    whole: bytes = msgpack.packb(np.zeros(count, dtype), default=_pack_numpy)
    return whole[: len(whole) - count * dtype.itemsize]


def encode(message: Any) -> bytes:
    if type(message) is np.ndarray and message.ndim == 1 and message.dtype in _CODES:  # the commonest
        return _header(message.dtype, len(message)) + message.tobytes()
    data: bytes = msgpack.packb(message, default=_pack_numpy, buf_size=1024)
    return data


def decode(data: bytes) -> Any:
    """Arrays come back read-only, and tuples as lists, unless they are keys."""
    try:
        try:
            return msgpack.unpackb(data, ext_hook=_unpack_numpy, strict_map_key=False)
        except TypeError:  # a list cannot be a key; the slower way is kept for such messages
            return msgpack.unpackb(
                data, ext_hook=_unpack_numpy, strict_map_key=False, object_pairs_hook=_keyed
            )
    except (
        ValueError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
        msgpack.UnpackException,
    ) as error:
        raise MalformedMessage(f"undecodable: {error}") from error


def _keyed(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    return {_as_key(key): value for key, value in pairs}


def _as_key(key: Any) -> Any:
    return tuple(map(_as_key, key)) if type(key) is list else key


def decode_finite(data: bytes) -> Any:
    """As `decode`, for a neighbour's message, in which NaN and infinity have no place."""
    message = decode(data)
    # A sum of squares is finite only if all its terms are, and `vdot` is the quickest way through a vector.
    if type(message) is np.ndarray and message.ndim == 1 and math.isfinite(np.vdot(message, message)):
        return message
    unseen = [message]
    for value in unseen:
        kind = type(value)
        if kind is list:
            unseen += value
        elif kind is np.ndarray:
            if value.dtype.kind == "f" and np.count_nonzero(np.isfinite(value)) != value.size:
                raise MalformedMessage("an array is not finite")
        elif kind is float:
            if not math.isfinite(value):
                raise MalformedMessage("a number is not finite")
        elif kind is dict:
            unseen += value.values()
    return message


def is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def is_floats(value: Any, length: int | None = None) -> bool:
    return _is_vector(value, "f", length)


def is_indices(value: Any, length: int | None = None) -> bool:
    return _is_vector(value, "u", length)


def _is_vector(value: Any, kind: str, length: int | None) -> bool:
    return (
        type(value) is np.ndarray
        and value.dtype.kind == kind
        and value.ndim == 1
        and (length is None or len(value) == length)
    )


def require(condition: object, what: str) -> None:
    """Refuse a neighbour's message unless `condition` holds."""
    if not condition:
        raise MalformedMessage(what)
