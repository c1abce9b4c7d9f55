"""The head for lemmas."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Optional

import numpy
import torch

from at_allennlp.core.labels import Tags
from at_allennlp.core.lemma_facts import FACTS
from at_allennlp.core.lemma_lexicon import Candidates, LemmaLexicon, collect_entries
from at_allennlp.core.record import Column
from at_allennlp.core.results import TaggedColumn
from at_allennlp.data.fields import SentenceBatch, normalize
from at_allennlp.data.layout import Layout, on_device
from at_allennlp.formats.sentence import Sentence
from at_allennlp.modules.crf import RULED_OUT
from at_allennlp.modules.heads.categorical import Categorical
from at_allennlp.modules.heads.head import Head
from at_allennlp.modules.stored import stored_json

_NONE_OF_THESE = 0  # each word's first option


class _Choices(NamedTuple):
    """A batch's candidates. A word is open unless the lexicon settles its lemma."""

    candidates: list[Candidates]  # for every word
    open_words: numpy.ndarray
    options: Layout  # of each open word
    places: numpy.ndarray  # (options * FACTS,), in the flattened (open words, facts) weights
    gold: numpy.ndarray  # each open word's right option; -1 if unknown


@Head.register("lemmas")
class LemmaHead(Head):
    """Chooses in context among the few lemmas that a `LemmaLexicon` offers for each word.

    From a word's state, through `hidden_size` units, it weighs every fact that a candidate can
    have: its edit, its case, how often it was seen. A candidate's score is the sum of its facts.
    """

    def __init__(
        self,
        column: Column,
        input_dim: int,
        hidden_size: int = 64,
        examples: Sequence[Sentence] = (),
        serialization_dir: Optional[str] = None,
        weight: float = 1.0,
    ) -> None:
        super().__init__(column, weight)
        entries = stored_json(
            serialization_dir,
            f"{column.name}_lexicon",
            lambda: collect_entries(_triples(examples, column.name)),
        )
        self.lexicon = LemmaLexicon(entries)
        self.hidden = torch.nn.Linear(input_dim, hidden_size)
        self.projection = torch.nn.Linear(hidden_size, self.lexicon.size)

    def forward(self, states: torch.Tensor, batch: SentenceBatch) -> torch.Tensor:
        """(open words, options)"""
        choices, device = self._choices(batch), states.device
        states = states.index_select(0, on_device(choices.open_words, device))
        weights = self.projection(self.hidden(states).relu()).to(self.projection.weight.dtype)
        facts = weights.flatten().index_select(0, on_device(choices.places, device))
        width = int(choices.options.lengths.max(initial=2))
        return choices.options.pad(facts.view(-1, FACTS).sum(1), width, RULED_OUT)

    def _choices(self, batch: SentenceBatch) -> _Choices:
        key = self.column.name, self.training
        if key not in batch.scratch:
            batch.scratch[key] = self._find_choices(batch)
        return batch.scratch[key]

    def _find_choices(self, batch: SentenceBatch) -> _Choices:
        gold: list[Optional[str]] = []
        if self.column.name in batch.columns:
            gold = [lemma for sentence in self.gold(batch) for lemma in sentence]
        if self.training and gold:
            candidates = list(map(self.lexicon.candidates, batch.words, gold))
        else:
            distinct = {word: self.lexicon.candidates(word) for word in set(batch.words)}
            candidates = list(map(distinct.__getitem__, batch.words))
        facts = [found.facts for found in candidates]
        sizes = numpy.array(list(map(len, facts))) // (FACTS * numpy.intc().itemsize)
        open_words = numpy.flatnonzero(sizes)
        options = Layout(sizes[open_words])
        places = numpy.frombuffer(b"".join(facts), numpy.intc).reshape(-1, FACTS)
        places = places + options.owners[:, None] * self.lexicon.size
        right = [_option_of(gold[i], candidates[i]) for i in open_words.tolist()] if gold else []
        return _Choices(
            candidates, open_words, options, places.ravel(), numpy.array(right, numpy.int64)
        )

    def loss(self, scores: torch.Tensor, batch: SentenceBatch) -> torch.Tensor:
        return self.distribution(scores, batch).loss(self._choices(batch).gold)

    def predict(
        self, scores: torch.Tensor, batch: SentenceBatch, confidences: bool = False, n_best: int = 0
    ) -> list[TaggedColumn]:
        choices = self._choices(batch)
        chances = scores.detach().softmax(1)[:, _NONE_OF_THESE + 1 :].cpu().numpy()
        best = numpy.zeros(len(batch.words), numpy.int64)
        best[choices.open_words] = chances.argmax(1)
        lemmas = [found.lemmas[index] for found, index in zip(choices.candidates, best.tolist())]
        if not confidences:
            return [TaggedColumn(sentence) for sentence in batch.layout.split(lemmas)]
        shares = numpy.full(len(best), self.lexicon.certainty)
        shares[choices.open_words] = chances.max(1)
        return list(map(TaggedColumn, *map(batch.layout.split, (lemmas, shares.tolist()))))

    def distribution(self, scores: torch.Tensor, batch: SentenceBatch) -> Categorical:
        return Categorical(scores, len(batch.layout))

    def respell(self, gold: Tags) -> Tags:
        return [lemma and normalize(lemma) for lemma in gold]


def _option_of(lemma: Optional[str], candidates: Candidates) -> int:
    if lemma is None:
        return -1
    return candidates.lemmas.index(lemma) + 1 if lemma in candidates.lemmas else _NONE_OF_THESE


def _triples(examples: Sequence[Sentence], column: str) -> Iterator[tuple[str, str, str]]:
    """Word, lemma, and the tag in the first other column, by which lemmas are told apart."""
    for sentence in examples:
        others = (tags for name, tags in sentence.columns.items() if name != column)
        tags = next(others, [None] * len(sentence.words))
        for word, lemma, tag in zip(sentence.words, sentence.columns[column], tags, strict=True):
            if lemma is not None:
                yield normalize(word), normalize(lemma), tag or ""
