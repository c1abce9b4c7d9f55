"""Word vector files: GloVe, word2vec and fastText text, Polyglot pickles, and spaCy's."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, takewhile

import numpy

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.compression import open_decompressed
from at_allennlp.formats.source import PathLike, Source, codec_name
from at_allennlp.formats.vectors.polyglot import read_polyglot
from at_allennlp.formats.vectors.spacy_pipelines import PREFIX, read_spacy_vectors

logger = logging.getLogger(__name__)

_ROWS_TO_JUDGE = 50
_HEADER = re.compile(r"(\d+) +(\d+)")
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
# A key may end in a number ("route 66", "web 2.0"), but hardly in one like these.
_ENDS_IN_COMPONENT = re.compile(r" (-\d+\.\d+|0\.\d+|\d+\.\d{3,}|-?[\d.]+e[-+]?\d+)$")


def read_vectors(path: PathLike, encoding: str = "utf-8") -> Iterator[tuple[str, numpy.ndarray]]:
    """Stream each key with its float32 vector, in the file's order; a key may come twice."""
    if str(path).startswith(PREFIX):
        yield from read_spacy_vectors(str(path).removeprefix(PREFIX))
        return
    with open_decompressed(path) as (stream, content_name):
        if content_name.lower().endswith((".pkl", ".pickle")):
            yield from read_polyglot(stream, str(path), codec_name(encoding))
        elif content_name.lower().endswith(".bin"):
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
