"""The head for lemmas."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Optional
from weakref import WeakKeyDictionary

import numpy
import torch

from at_allennlp.data.fields import SentenceBatch
from at_allennlp.data.tensors import on_device, on_host, pad
from at_allennlp.decoding.lemmas.facts import FACTS
from at_allennlp.decoding.lemmas.lexicon import LemmaChoices, LemmaLexicon, collect_entries
from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.formats.tagged_text import Column
from at_allennlp.modules.crf import RULED_OUT
from at_allennlp.modules.heads.categorical import Categorical
from at_allennlp.modules.heads.head import Head
from at_allennlp.modules.run_files import stored_json
from at_allennlp.sentence import Sentence
from at_allennlp.words.spelling import lower, normalize, normalize_all


class _LemmaDistribution(NamedTuple):
    scores: torch.Tensor
    choices: LemmaChoices
    sentences: int

    def divergence_to(self, other: "_LemmaDistribution") -> torch.Tensor:
        """Over the words with the same candidates in both, as `other` may be of edited text."""
        mine, theirs = self.choices, other.choices
        both = numpy.intersect1d(mine.open_words, theirs.open_words).tolist()
        words = [i for i in both if mine.candidates[i].lemmas == theirs.candidates[i].lemmas]
        width = min(self.scores.size(1), other.scores.size(1))
        return self._of(words, width).divergence_to(other._of(words, width))

    def _of(self, words: list[int], width: int) -> Categorical:
        rows = on_device(self.choices.open_words.searchsorted(words), self.scores.device)
        return Categorical(self.scores[rows, :width], self.sentences)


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
        self.entries = stored_json(
            serialization_dir,
            f"{column.name}_lexicon",
            lambda: collect_entries(_triples(examples, column.name)),
        )
        self.lexicon = LemmaLexicon(self.entries)
        self.hidden = torch.nn.Linear(input_dim, hidden_size)
        self.projection = torch.nn.Linear(hidden_size, self.lexicon.size)
        self._of_batch: WeakKeyDictionary[SentenceBatch, LemmaChoices] = WeakKeyDictionary()

    def forward(self, states: torch.Tensor, batch: SentenceBatch) -> torch.Tensor:
        """(open words, options)"""
        choices, device = self._choices(batch), states.device
        states = states.index_select(0, on_device(choices.open_words, device))
        weights = self.projection(self.hidden(states).relu()).to(self.projection.weight.dtype)
        facts = weights.flatten().index_select(0, on_device(choices.places, device))
        return pad(facts.view(-1, FACTS).sum(1), choices.options, choices.width, RULED_OUT)

    def _choices(self, batch: SentenceBatch) -> LemmaChoices:
        if batch not in self._of_batch:
            is_learning = self.training and self.column.name in batch.columns
            own = self._gold_lemmas(batch) if is_learning else []
            self._of_batch[batch] = LemmaChoices(self.lexicon, batch.words, own)
        return self._of_batch[batch]

    def _gold_lemmas(self, batch: SentenceBatch) -> list[Optional[str]]:
        return [lemma for sentence in self.gold(batch) for lemma in sentence]

    def loss(self, scores: torch.Tensor, batch: SentenceBatch) -> torch.Tensor:
        right = self._choices(batch).right_options(self._gold_lemmas(batch))
        return Categorical(scores, len(batch.packing)).loss(right)

    def predict(
        self, scores: torch.Tensor, batch: SentenceBatch, confidences: bool = False, n_best: int = 0
    ) -> list[TaggedColumn]:
        return self._choices(batch).best(on_host(scores), batch.packing, confidences)

    def distribution(self, scores: torch.Tensor, batch: SentenceBatch) -> _LemmaDistribution:
        return _LemmaDistribution(scores, self._choices(batch), len(batch.packing))


def _triples(examples: Sequence[Sentence], column: str) -> Iterator[tuple[str, str, str]]:
    """Word, lemma, and the tag in the first other column, by which lemmas are told apart."""
    for sentence in examples:
        others = (tags for name, tags in sentence.columns.items() if name != column)
        tags = next(others, [None] * len(sentence.words))
        words, lemmas = normalize_all(sentence.words), sentence.columns[column]
        for place, (word, lemma, tag) in enumerate(zip(words, lemmas, tags, strict=True), 1):
            # UD's `goeswith`: in the typo `feed back`, the first part has the lemma of both.
            is_part = place < len(words) and lemmas[place] is None
            if lemma and not (is_part and lower(lemma).startswith(lower(word + words[place][0]))):
                yield word, normalize(lemma), tag or ""
