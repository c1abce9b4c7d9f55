"""The table of pieces, which is most of a model's size, made small and quick to open."""

import json
import unicodedata
from collections import Counter
from collections.abc import Collection
from functools import cache
from typing import Any

import numpy
import torch

from at_allennlp.modules.inputs.sentencepiece_models import (
    came_from_sentencepiece,
    sentencepiece_model,
)
from at_allennlp.modules.inputs.subword_vectors import SubwordVectors
from at_allennlp.words.pieces import CASING_FACTS

_LARGEST_INT8 = 127
# Names, addresses and loans in Latin letters turn up in text of every script.
_ALWAYS_KEPT = "LATIN"
# Of the distinct training words. A few quoted names should not bring in a whole script's pieces.
_LEAST_SHARE = 0.005
# Of the vocabulary, which lists common pieces first. Split into single letters, a name in another
# script often passes for punctuation.
_COMMONEST_SHARE = 0.1


def subword_members(vectors: SubwordVectors, training_words: Collection[str]) -> dict[str, Any]:
    tokenizer = json.loads(vectors.tokenizer_json)
    members: dict[str, Any] = {}
    if came_from_sentencepiece(tokenizer):
        ids = _ids_in_scripts(tokenizer["model"]["vocab"], training_words)
        members["sentencepiece.model"] = sentencepiece_model(tokenizer, ids)
    else:
        ids = list(range(len(vectors.table)))
        members["tokenizer.model"] = vectors.tokenizer_json
    # torch converts half precision many times faster than NumPy.
    rows = torch.from_numpy(vectors.table[ids]).float()
    steps = rows.abs().amax(1).clamp(min=1e-12) / _LARGEST_INT8
    members |= {
        "settings.json": {"pooling": vectors.pooling, "recase": vectors.recase},
        "ids.npy": numpy.array(ids, numpy.int32),
        "rows.npy": rows.div_(steps[:, None]).round_().to(torch.int8).numpy(),
        "steps.npy": steps.numpy(),
        "standardizer.npy": numpy.stack([vectors.mean, vectors.scale]),
    }
    return {f"pieces/{name}": content for name, content in members.items()}


def subword_limits(vectors: SubwordVectors) -> numpy.ndarray:
    """The largest magnitude that any word can have in each column."""
    extremes = torch.stack(torch.from_numpy(vectors.table).aminmax(dim=0)).float().numpy()
    facts = numpy.repeat([[0], [1]], CASING_FACTS * vectors.recase, axis=1)
    bounds = numpy.hstack([*[extremes] * len(vectors.pooling), facts])  # (2, columns)
    return numpy.abs((bounds - vectors.mean) * vectors.scale).max(0)


@cache
def _script(character: str) -> str:
    """Empty for what is no letter."""
    return unicodedata.name(character, "").partition(" ")[0] if character.isalpha() else ""


def _scripts(text: str) -> set[str]:
    return set(map(_script, text)) - {""}


def _ids_in_scripts(vocabulary: list[list[Any]], training_words: Collection[str]) -> list[int]:
    """For words of other scripts there are the commonest pieces, and all single characters."""
    spellings = (unicodedata.normalize("NFKC", word) for word in training_words)
    counts = Counter(script for word in spellings for script in _scripts(word))
    least = _LEAST_SHARE * len(training_words)
    common = {_ALWAYS_KEPT, *(script for script, count in counts.items() if count >= least)}

    def is_kept(piece: str) -> bool:
        # One letter is enough, since Unicode names a sign such as 々 apart from its script.
        scripts = _scripts(piece)
        return len(piece) == 1 or not scripts or not scripts.isdisjoint(common)

    commonest = int(_COMMONEST_SHARE * len(vocabulary))
    pieces = enumerate(piece for piece, _ in vocabulary)
    return [index for index, piece in pieces if index < commonest or is_kept(piece)]
