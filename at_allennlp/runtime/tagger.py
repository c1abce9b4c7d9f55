"""Tagging sentences from Python with a trained model."""

from collections.abc import Iterable, Mapping, Sequence, Set
from pathlib import Path
from typing import Any, Optional, Protocol, Union

from at_allennlp.core.record import ModelRecord
from at_allennlp.core.results import TaggedColumn, TaggedSentence, TaggedSpan, TagSequence
from at_allennlp.errors import InputError
from at_allennlp.formats.conllu import TAG_FIELDS, UNIVERSAL_TAGS
from at_allennlp.formats.sentence import check_limits

__all__ = ["Network", "TagSequence", "TaggedColumn", "TaggedSentence", "TaggedSpan", "Tagger"]

_EXAMPLE = '[["Le", "chat", "dort", "."]]'


class Network(Protocol):
    """What a `Tagger` needs of a trained model."""

    record: ModelRecord
    labels: list[str]  # of the first column
    language: str
    reader_settings: dict[str, Any]

    def predict(
        self, texts: Sequence[Sequence[str]], confidences: bool, n_best: int
    ) -> list[dict[str, TaggedColumn]]:
        """Each sentence's columns. No sentence is empty."""


class Tagger:
    """A trained model, ready to tag. Get one from `Tagger.load`. Threads may share it.

    `columns` names what it predicts. `labels` and `scheme` are those of the first column.
    """

    def __init__(self, model: Any, reader: Any = None) -> None:
        """From an AllenNLP model and its reader, or from a `Network`."""
        self.network: Network = model if reader is None else _loading().TorchNetwork(model, reader)
        self.columns = [column.name for column in self.network.record.columns]
        self.scheme: Optional[str] = self.network.record.columns[0].scheme
        self.labels, self.language = self.network.labels, self.network.language
        self.reader_settings = self.network.reader_settings

    @classmethod
    def load(
        cls, path: Union[str, Path], cuda_device: int = -1, packages: Sequence[str] = ()
    ) -> "Tagger":
        """`path` is a model.tar.gz or its run folder. `packages` hold parts of your own."""
        archive = _loading().load_model(path, cuda_device, packages=packages)
        return cls(archive.model, archive.validation_dataset_reader)

    def tag(
        self, sentences: Iterable[Sequence[str]], n_best: int = 0, confidences: bool = True
    ) -> list[TaggedSentence]:
        """Tag sentences, each a list of words, in order. `n_best` adds that many best sequences."""
        if n_best < 0:
            raise InputError(f"n_best is {n_best}; it must be 0 or more.")
        if isinstance(sentences, (str, Mapping)):
            raise InputError(f"Give a list of sentences, each a list of words, as in {_EXAMPLE}.")
        texts = [_checked(words, number) for number, words in enumerate(sentences, 1)]
        found = iter(self.network.predict(list(filter(None, texts)), confidences, n_best))
        return [
            TaggedSentence.of(words, next(found) if words else self._empty(n_best, confidences))
            for words in texts
        ]

    def _empty(self, n_best: int, confidences: bool) -> dict[str, TaggedColumn]:
        return {
            column.name: TaggedColumn(
                tags=[],
                confidences=[] if confidences else None,
                spans=[] if column.scheme else None,
                n_best=[TagSequence([], 1.0)]
                if n_best and column.name == self.columns[0]
                else None,
            )
            for column in self.network.record.columns
        }


def conllu_field(tagger: Union[Tagger, Network]) -> str:
    """The CoNLL-U column that a model's tags came from; else UPOS if most of them belong there."""
    trained = str(tagger.reader_settings.get("tag_column")).lower()
    if trained in TAG_FIELDS:
        return trained
    universal = UNIVERSAL_TAGS.intersection(tagger.labels)
    return "upos" if len(universal) > len(tagger.labels) / 2 else "xpos"


def _loading() -> Any:
    """Imported late, as it brings in torch and AllenNLP."""
    from at_allennlp.training import loading

    return loading


def _checked(words: Sequence[str], number: int) -> list[str]:
    if isinstance(words, str):
        raise InputError(f"Sentence {number} is one string. Give a list of its words.")
    # These would give their keys, or their members in no order.
    if isinstance(words, (Mapping, Set)) or not isinstance(words, Iterable):
        raise InputError(
            f"Sentence {number} is a {type(words).__name__}. Give a list of its words, as in "
            f"{_EXAMPLE}. For raw text, use `at-allennlp tag` or `allennlp predict`."
        )
    words = list(words)
    if not all(isinstance(word, str) and word for word in words):
        raise InputError(f"Sentence {number} has a word that is empty or no string. Remove it.")
    check_limits(words, f"Sentence {number}")
    return words
