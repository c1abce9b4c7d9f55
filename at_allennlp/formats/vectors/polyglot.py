"""Polyglot's embeddings: a Python 2 pickle of the words, or of words and counts, and a matrix.

A pickle may name any function to call. Here the few names that describe an array lead to inert
stand-ins, not even to NumPy, and every other name is refused.
"""

import pickle
from collections.abc import Iterator
from typing import IO, Any

import numpy

from at_allennlp.errors import InputError


class _Description:
    """Keeps what the pickle says about an array or a data type."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _bytes_from_text(text: str, _encoding: str) -> bytes:
    return text.encode("latin-1")  # How Python 3 writes bytes in Python 2's protocols.


def _array_from_buffer(data: Any, dtype: Any, shape: Any, order: str) -> _Description:
    array = _Description()
    array.state = (1, shape, dtype, order == "F", data)
    return array


_STAND_INS = {
    ("numpy.core.multiarray", "_reconstruct"): _Description,
    ("numpy.core.numeric", "_frombuffer"): _array_from_buffer,
    ("numpy", "ndarray"): _Description,
    ("numpy", "dtype"): _Description,
    ("_codecs", "encode"): _bytes_from_text,
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        stand_in = _STAND_INS.get((module.replace("._core.", ".core."), name))
        if stand_in is None:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}, which was refused")
        return stand_in


def read_polyglot(
    stream: IO[bytes], name: str, encoding: str
) -> Iterator[tuple[str, numpy.ndarray]]:
    try:
        keys, array = _DataUnpickler(stream, encoding="bytes").load()
        if len(keys) == 2 and isinstance(keys[0], (list, tuple)):  # words and their counts
            keys = keys[0]
        words = [key if isinstance(key, str) else key.decode(encoding) for key in keys]
        matrix = _matrix(array)
        if len(words) != len(matrix) or not words:
            raise ValueError(f"it has {len(words)} words and {len(matrix)} vectors")
        if not numpy.isfinite(matrix).all():
            raise ValueError("some of its numbers are not finite")
    except Exception as error:  # A damaged pickle raises almost anything.
        raise InputError(
            f"{name}: this is not a Polyglot file, a pickled pair of words and a matrix of floats "
            f"({error}). Fetch it again, or give vectors as text."
        ) from None
    yield from zip(words, matrix, strict=True)


def _matrix(array: _Description) -> numpy.ndarray:
    _, (rows, size), dtype, column_major, data = array.state
    code, byte_order = (
        part.decode("ascii") if isinstance(part, bytes) else part
        for part in (dtype.arguments[0], dtype.state[1])
    )
    if code not in ("f2", "f4", "f8") or byte_order not in ("<", ">", "="):
        raise ValueError(f"its numbers have the type {code!r}")
    values = numpy.frombuffer(data, dtype=byte_order + code)
    return values.reshape((rows, size), order="F" if column_major else "C").astype("float32", "C")
