"""Fields that batch without padding, and the batch that they give."""

import logging
import random
import unicodedata
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, Optional

import numpy
import torch
from allennlp.data import Field, Vocabulary
from allennlp.data.fields import MetadataField

from at_allennlp.data.labels import LABELS, SCHEME, LabelSet, Tags, convert, labels_needed
from at_allennlp.data.layout import Layout

logger = logging.getLogger(__name__)

WORDS = "words"
CHARACTERS = "characters"


def normalize(word: str) -> str:
    """The spelling that models see, the same for composed and decomposed accents."""
    # AllenNLP's vocabulary files read both of these back as line ends.
    return unicodedata.normalize("NFC", word).replace("\r", "\n").replace("@@NEWLINE@@", "\n")


@cache
def _warn_of_unseen(label: str) -> None:
    logger.warning("The label %r was not seen in training, so it always counts as a miss.", label)


class SentenceBatch:
    """Sentences, none empty, laid end to end. It stays on the host whatever the model's device."""

    def __init__(
        self,
        sentences: Sequence[Sequence[str]],
        gold: Optional[Sequence[Tags]] = None,
        allowed: Optional[numpy.ndarray] = None,  # (words, labels), see `LabelSet.allowed`
    ) -> None:
        self.sentences, self.gold, self.allowed = sentences, gold, allowed
        self.layout = Layout([len(sentence) for sentence in sentences])
        self.words = [normalize(word) for sentence in sentences for word in sentence]

    @cached_property
    def seed(self) -> int:
        """For random choices that every pass over this batch must make alike."""
        return random.getrandbits(62)


class SentenceField(Field[Any]):
    """A sentence's words and, if known, tags. `scheme` is that of the file it came from."""

    __slots__ = ["words", "tags", "scheme", "gold", "allowed"]

    def __init__(
        self, words: Sequence[str], tags: Optional[Tags] = None, scheme: Optional[str] = None
    ) -> None:
        self.words, self.tags, self.scheme = words, tags, scheme
        self.gold: Optional[Tags] = None
        self.allowed: Optional[numpy.ndarray] = None

    def count_vocab_items(self, counter: dict[str, dict[str, int]]) -> None:
        words, characters = counter[WORDS], counter[CHARACTERS]
        for word in map(normalize, self.words):
            words[word] += 1
            for character in word:
                characters[character] += 1
        for label in labels_needed(self.tags or [], self.scheme):
            counter[LABELS][label] += 1
        if self.scheme is not None:
            counter[SCHEME][self.scheme] += 1

    def index(self, vocab: Vocabulary) -> None:
        if self.tags is not None:
            labels = LabelSet(vocab)
            self.gold = convert(self.tags, labels.scheme)
            self.allowed = labels.allowed(self.tags)
            for label in set(labels_needed(self.tags, labels.scheme)).difference(labels.ids):
                _warn_of_unseen(label[2:] if labels.scheme else label)

    def get_padding_lengths(self) -> dict[str, int]:
        return {}

    def as_tensor(self, padding_lengths: dict[str, int]) -> "SentenceField":
        return self

    def batch_tensors(self, tensor_list: list[Any]) -> SentenceBatch:
        sentences = [field.words for field in tensor_list]
        if any(field.gold is None for field in tensor_list):
            return SentenceBatch(sentences)
        allowed = numpy.concatenate([field.allowed for field in tensor_list])
        return SentenceBatch(sentences, [field.gold for field in tensor_list], allowed)

    def empty_field(self) -> "SentenceField":
        return SentenceField([])

    def human_readable_repr(self) -> dict[str, Any]:
        return {"tokens": list(self.words), "tags": self.tags}

    def __len__(self) -> int:
        return len(self.words)

    def __str__(self) -> str:
        return f"SentenceField of {list(self.words)}"


class LabelIdsField(MetadataField):
    """Padded label ids, the `tags` that AllenNLP's own taggers take."""

    __slots__ = ["ids"]

    def index(self, vocab: Vocabulary) -> None:
        self.ids = torch.from_numpy(LabelSet(vocab).to_ids(self.metadata))

    def as_tensor(self, padding_lengths: dict[str, int]) -> torch.Tensor:
        return self.ids

    def batch_tensors(self, tensor_list: list[torch.Tensor]) -> torch.Tensor:
        return torch.nn.utils.rnn.pad_sequence(tensor_list, batch_first=True)
