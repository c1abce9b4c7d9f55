"""Word vector files: GloVe, word2vec and fastText text, Polyglot pickles, and spaCy's."""

import logging
import pickle
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, takewhile
from typing import IO, Any

import numpy

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.source import PathLike, Source, codec_name, open_content, through_library

logger = logging.getLogger(__name__)

_SPACY = "spacy://"
_ROWS_TO_JUDGE = 50
_HEADER = re.compile(r"(\d+) +(\d+)")
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
# A key may end in a number ("route 66", "web 2.0"), but hardly in one like these.
_ENDS_IN_COMPONENT = re.compile(r" (-\d+\.\d+|0\.\d+|\d+\.\d{3,}|-?[\d.]+e[-+]?\d+)$")


def read_vectors(path: PathLike, encoding: str = "utf-8") -> Iterator[tuple[str, numpy.ndarray]]:
    """Stream each key with its float32 vector, in the file's order; a key may come twice."""
    if str(path).startswith(_SPACY):
        yield from _read_spacy(str(path).removeprefix(_SPACY))
        return
    with open_content(path) as (stream, extension), through_library(str(path)):
        if extension in (".pkl", ".pickle"):
            yield from _read_polyglot(stream, str(path), codec_name(encoding))
        elif extension == ".bin":
            raise InputError(
                f"{path}: binary word2vec and fastText models are not read. Give the text form "
                "(.vec or .txt)."
            )
        else:
            yield from _read_text(Source(stream, str(path), encoding))


def _read_text(source: Source) -> Iterator[tuple[str, numpy.ndarray]]:
    stripped = (line.replace("\t", " ").rstrip(" \r\n") for line in source.lines())
    rows = ((number, row) for number, row in enumerate(stripped, 1) if row)
    head = list(islice(rows, _ROWS_TO_JUDGE))
    announced = None
    header = _HEADER.fullmatch(head[0][1]) if head else None
    sizes = Counter(_count_numbers(row) for _, row in head[bool(header) :])
    if not sizes:
        raise InputError(f"{source.name}: the file has no vectors. Check the path.")
    size = max(sizes, key=lambda size: (sizes[size], size > 0, -size))
    # Among vectors of size 1, "3 4" is one of them.
    if header and (size != 1 or int(header[2]) == 1):
        announced, size = int(header[1]), int(header[2])
        del head[0]

    count = 0
    for number, row in chain(head, rows):
        yield _parse(row, size, source, number)
        count += 1
    if announced not in (None, count):
        logger.warning(
            "%s: the header announces %d vectors, but the file has %d. Unless you cut it "
            "yourself, fetch it again.",
            source.name,
            announced,
            count,
        )


def _count_numbers(row: str) -> int:
    fields = [field for field in row.split(" ")[1:] if field]
    return len(list(takewhile(_NUMBER.fullmatch, reversed(fields))))


def _parse(row: str, size: int, source: Source, number: int) -> tuple[str, numpy.ndarray]:
    # From the right and at ASCII spaces only, as keys hold spaces of every kind.
    key, *values = row.rsplit(" ", size)
    if "" in values:
        key, *values = re.sub(" +", " ", row).rsplit(" ", size)
    key = key.strip(" ") or key
    try:
        vector = numpy.array(values, dtype=numpy.float32)
    except ValueError:
        vector = numpy.empty(0, dtype=numpy.float32)
    if not size or len(vector) != size or _ENDS_IN_COMPONENT.search(key):
        raise source.error(
            number,
            f"{quoted(row)} ends in {_count_numbers(row)} numbers, but a row is a word and "
            f"{size or 'its'} numbers, separated by spaces and with decimal points. Mend or remove "
            "the row; if it is the last, the file may be cut short.",
        )
    if not numpy.isfinite(vector).all():
        raise source.error(number, f"the vector of {quoted(key)} is not finite. Remove the row.")
    return key, vector


def _read_spacy(name: str) -> Iterator[tuple[str, numpy.ndarray]]:
    """Of an installed pipeline, or one in a folder. spaCy's rows have the commonest words first."""
    import spacy  # Late, as it takes seconds.

    try:
        vocab = spacy.load(name).vocab
    except OSError:
        raise InputError(
            f"{_SPACY}{name}: there is no such spaCy pipeline. Install it, as with "
            f"`python -m spacy download en_core_web_lg`, or give its folder after {_SPACY}."
        ) from None
    if not vocab.vectors.key2row:
        raise InputError(
            f"{_SPACY}{name} has no list of whole words with vectors. The small and transformer "
            "pipelines have none, nor do those with floret vectors. Choose another, such as "
            "en_core_web_lg."
        )
    table = numpy.asarray(vocab.vectors.data, numpy.float32)
    for key, row in sorted(vocab.vectors.key2row.items(), key=lambda entry: entry[1]):
        yield vocab.strings[key], table[row]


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
    """A pickle may name any function to call. Those that describe an array get inert stand-ins."""

    def find_class(self, module: str, name: str) -> Any:
        stand_in = _STAND_INS.get((module.replace("._core.", ".core."), name))
        if stand_in is None:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}, which was refused")
        return stand_in


def _read_polyglot(
    stream: IO[bytes], name: str, encoding: str
) -> Iterator[tuple[str, numpy.ndarray]]:
    """A Python 2 pickle of the words, or of words and counts, and a matrix."""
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
