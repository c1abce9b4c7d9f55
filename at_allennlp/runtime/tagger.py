"""Tagging sentences from Python with a trained model."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from copy import copy
from dataclasses import replace
from itertools import count, repeat
from pathlib import Path
from typing import Optional, Protocol, TypeVar

from more_itertools import constrained_batches, flatten

from at_allennlp.decoding.record import ModelRecord
from at_allennlp.decoding.results import (
    Results,
    TaggedColumn,
    TaggedSentence,
    TagSequence,
    TextSentence,
)
from at_allennlp.errors import InputError
from at_allennlp.formats.conllu.lines import TAG_FIELDS, field_for_labels
from at_allennlp.formats.documents import Document, split_documents
from at_allennlp.formats.labels.prefixes import STANDARD, Spelling
from at_allennlp.formats.options import ReadOptions, TextSplitter
from at_allennlp.formats.passages import WordsInPassage, in_passages
from at_allennlp.formats.text import check_language
from at_allennlp.sentence import Sentence, check_limits

logger = logging.getLogger(__name__)

AnyTagger = TypeVar("AnyTagger", bound="BaseTagger")

BATCH_WORDS = 12_000
_LOWEST_PROBABILITY = 0.001  # A word lies in at most 1 / P spans that are as likely as P.
_EXAMPLE = '[["Le", "chat", "dort", "."]]'


class Network(Protocol):
    """What a `Tagger` needs of a trained model."""

    record: ModelRecord
    labels: list[str]  # of the first column
    language: str
    read_options: ReadOptions  # of its training files
    has_own_reader: bool  # Its training files were read by a class of the user's.
    splitter: Optional[TextSplitter]
    reads_neighbours: bool  # It gains from words that come as `WordsInPassage`.
    is_exported: bool
    min_probability: Optional[float]  # of the spans that it gives. None: those of the best path.

    @property
    def read_file(self) -> Optional[Callable[[Path], Iterable[Sentence]]]:
        """An archive's own dataset reader."""

    def predict(
        self, texts: Sequence[Sequence[str]], confidences: bool, n_best: int
    ) -> list[dict[str, TaggedColumn]]:
        """Each sentence's columns. No sentence is empty."""

    def predict_each(
        self, batches: Iterable[Sequence[Sequence[str]]], confidences: bool, n_best: int
    ) -> Iterator[list[dict[str, TaggedColumn]]]:
        """`predict` for each batch in turn. It may take a few batches ahead."""

    def labels_of(self, column: str) -> list[str]: ...

    def has_seen(self, word: str) -> bool: ...


class BaseTagger:
    """Tagging with a `Network`, whichever kind of file it came from."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.columns = [column.name for column in self.network.record.columns]
        self.scheme: Optional[str] = self.network.record.columns[0].scheme
        self.has_spans = any(column.scheme for column in self.network.record.columns)
        self._spellings = {
            column.name: column.spelling
            for column in self.network.record.columns
            if column.spelling != STANDARD
        }
        self.labels = self._spelled(self.columns[0], network.labels)
        self.language = network.language

    def labels_of(self, column: str) -> list[str]:
        """Every value that a column can have, if those are a closed set."""
        return self._spelled(column, self.network.labels_of(column))

    def _spelled(self, column: str, labels: list[str]) -> list[str]:
        spelling = self._spellings.get(column)
        return list(dict.fromkeys(map(spelling.write, labels))) if spelling else labels

    def with_standard_labels(self: AnyTagger) -> AnyTagger:
        """The same model, giving `B-PER` and `O` however its training file spelled them."""
        tagger = copy(self)
        tagger._spellings, tagger.labels = {}, self.network.labels
        return tagger

    def with_min_probability(self: AnyTagger, least: Optional[float]) -> AnyTagger:
        """The same model, giving the spans that are at least so likely. None: the best path's."""
        tagger = copy(self)
        tagger.network = with_min_probability(self.network, least)
        return tagger

    def tag(
        self, sentences: Iterable[Sequence[str]], n_best: int = 0, confidences: bool = True
    ) -> list[TaggedSentence]:
        """Tag sentences, each a list of words, in order. `n_best` adds that many best sequences."""
        texts = _checked_texts(sentences, n_best)
        predicted = self.network.predict(list(filter(None, texts)), confidences, n_best)
        return self._results(texts, predicted, n_best, confidences)

    def tag_batches(
        self, batches: Iterable[Iterable[Sequence[str]]], n_best: int = 0, confidences: bool = True
    ) -> Iterator[list[TaggedSentence]]:
        """`tag` for each batch in turn. An export works on a few while you make the next."""
        waiting: deque[list[list[str]]] = deque()  # `tee` would keep dozens of batches.

        def taken(batch: Iterable[Sequence[str]]) -> list[list[str]]:
            waiting.append(_checked_texts(batch, n_best))
            return list(filter(None, waiting[-1]))

        for predicted in self.network.predict_each(map(taken, batches), confidences, n_best):
            yield self._results(waiting.popleft(), predicted, n_best, confidences)

    def _results(
        self,
        texts: list[list[str]],
        predicted: list[dict[str, TaggedColumn]],
        n_best: int,
        confidences: bool,
    ) -> list[TaggedSentence]:
        if n_best and predicted and predicted[0][self.columns[0]].n_best is None:
            raise InputError(
                f"The best sequences come from a CRF, and the first column, {self.columns[0]}, has "
                "none. Tag without them."
            )
        for name, spelling in self._spellings.items():
            for columns in predicted:
                columns[name] = _respelled(columns[name], spelling)
        found = iter(predicted)
        return Results(
            TaggedSentence.of(words, next(found) if words else self._empty(n_best, confidences))
            for words in texts
        )

    def tag_text(
        self,
        text: str,
        n_best: int = 0,
        confidences: bool = True,
        language: Optional[str] = None,
        *,
        rules: bool = False,
        split_at_lines: bool = False,
    ) -> list[TextSentence]:
        """Split running text and tag it. The last three arguments are as the flags of `tag`."""
        if not isinstance(text, str):
            raise InputError("Give one string. For several use `tag_texts`; for words, use `tag`.")
        (sentences,) = self.tag_texts(
            [text], n_best, confidences, language, rules=rules, split_at_lines=split_at_lines
        )
        return sentences

    def tag_texts(
        self,
        texts: Iterable[str],
        n_best: int = 0,
        confidences: bool = True,
        language: Optional[str] = None,
        *,
        rules: bool = False,
        split_at_lines: bool = False,
    ) -> Iterator[list[TextSentence]]:
        """`tag_text` for each text in turn. Short ones share a batch, and long ones fill many."""
        if isinstance(texts, (str, Mapping)):
            raise InputError("tag_texts takes a list of strings. For one, use `tag_text`.")
        if language is not None:
            check_language(language)
        splitter = choose_splitter(self.network, rules, language)
        options = ReadOptions(
            language=language or self.language, splitter=splitter, split_at_lines=split_at_lines
        )
        documents = map(_document, count(1), texts)
        sentences = split_documents(documents, options, self.network.reads_neighbours)
        located: list[TextSentence] = Results()
        for sentence, result in flatten(tag_sentences(self, sentences, n_best, confidences)):
            if sentence.document:
                text, offsets = sentence.document.text or "", sentence.offsets or []
                located.append(TextSentence.within(text, result, offsets, sentence.multiwords))
            else:
                yield located
                located = Results()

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


def with_min_probability(network: Network, least: Optional[float]) -> Network:
    if least == network.min_probability:
        return network
    if not any(column.scheme for column in network.record.columns):
        raise InputError("A least probability chooses spans, and this model has none. Drop it.")
    if least is not None and not _LOWEST_PROBABILITY <= least <= 1:
        raise InputError(f"The least probability is {least}. Give {_LOWEST_PROBABILITY} to 1.")
    network = copy(network)
    network.min_probability = least
    return network


def tag_sentences(
    tagger: BaseTagger,
    sentences: Iterable[Sentence],
    n_best: int,
    confidences: bool,
    size_of: Callable[[Sentence], int] = lambda sentence: len(sentence.words) or 1,
) -> Iterator[list[tuple[Sentence, TaggedSentence]]]:
    """Batches of the sentences with their results, in order. Their size is counted in words."""
    waiting: deque[Sequence[Sentence]] = deque()

    def words_of(batch: Sequence[Sentence]) -> list[list[str]]:
        waiting.append(batch)
        return [sentence.words for sentence in batch]

    batches = constrained_batches(sentences, BATCH_WORDS, get_len=size_of, strict=False)
    for results in tagger.tag_batches(map(words_of, batches), n_best, confidences):
        yield list(zip(waiting.popleft(), results, strict=True))


def choose_splitter(network: Network, rules: bool, language: Optional[str]) -> TextSplitter:
    """The model's own, if it has one and the user has not asked for the rules."""
    if rules or network.splitter is None:
        return TextSplitter().knowing(network.has_seen)
    if language is not None:
        logger.warning(
            "This model splits text with its own splitter. For the rules of %s, add --rules.",
            language,
        )
    return network.splitter.knowing(network.has_seen)


def with_neighbours(network: Network, sentences: Iterable[Sentence]) -> Iterable[Sentence]:
    """For a model that reads them; that means reading ahead, which no other needs."""
    return in_passages(sentences) if network.reads_neighbours else sentences


def conllu_field(network: Network) -> str:
    """The CoNLL-U column that a model's tags came from; else UPOS if most of them belong there."""
    trained = str(network.read_options.tag_column).lower()
    if trained in TAG_FIELDS:
        return trained
    if network.record.file_kind == "conllu" and network.read_options.tag_column is None:
        return "xpos" if network.record.columns[0].from_xpos else "upos"
    return field_for_labels(network.labels)


def _document(number: int, text: str) -> Document:
    if not isinstance(text, str):
        raise InputError(
            f"Text {number} is a {type(text).__name__}. Give a string, or leave it out."
        )
    return Document([], [], text=text, name=f"Text {number}")


def _respelled(column: TaggedColumn, spelling: Spelling) -> TaggedColumn:
    n_best = column.n_best and [
        replace(sequence, tags=list(map(spelling.write, sequence.tags)))
        for sequence in column.n_best
    ]
    return replace(column, tags=list(map(spelling.write, column.tags)), n_best=n_best)


def _checked_texts(sentences: Iterable[Sequence[str]], n_best: int) -> list[list[str]]:
    if n_best < 0:
        raise InputError(f"n_best is {n_best}; it must be 0 or more.")
    if isinstance(sentences, (str, Mapping)):
        raise InputError(f"Give a list of sentences, each a list of words, as in {_EXAMPLE}.")
    return [_checked(words, number) for number, words in enumerate(sentences, 1)]


def _checked(words: Sequence[str], number: int) -> list[str]:
    if isinstance(words, str):
        raise InputError(f"Sentence {number} is one string. Give a list of its words.")
    # These would give their keys, or their members in no order.
    if isinstance(words, (Mapping, Set)) or not isinstance(words, Iterable):
        raise InputError(
            f"Sentence {number} is a {type(words).__name__}. Give a list of its words, as in "
            f"{_EXAMPLE}. For raw text, use `at-allennlp tag` or `allennlp predict`."
        )
    words = words if isinstance(words, WordsInPassage) else list(words)
    if not (all(map(isinstance, words, repeat(str))) and all(words)):
        raise InputError(f"Sentence {number} has a word that is empty or no string. Remove it.")
    check_limits(words, f"Sentence {number}")
    return words
