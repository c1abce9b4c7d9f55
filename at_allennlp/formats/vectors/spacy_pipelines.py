"""The word vectors of a spaCy pipeline."""

from collections.abc import Iterator

import numpy

from at_allennlp.errors import InputError

PREFIX = "spacy://"


def read_spacy_vectors(name: str) -> Iterator[tuple[str, numpy.ndarray]]:
    """Of an installed pipeline, or one in a folder. spaCy's rows have the commonest words first."""
    import spacy  # Late, as it takes seconds.

    try:
        vocab = spacy.load(name).vocab
    except OSError:
        raise InputError(
            f"{PREFIX}{name}: there is no such spaCy pipeline. Install it, as with "
            f"`python -m spacy download en_core_web_lg`, or give its folder after {PREFIX}."
        ) from None
    if not vocab.vectors.key2row:
        raise InputError(
            f"{PREFIX}{name} has no list of whole words with vectors. The small and transformer "
            "pipelines have none, nor do those with floret vectors. Choose another, such as "
            "en_core_web_lg."
        )
    table = numpy.asarray(vocab.vectors.data, numpy.float32)
    for key, row in sorted(vocab.vectors.key2row.items(), key=lambda entry: entry[1]):
        yield vocab.strings[key], table[row]
