"""A model's heads, one for each column, taken together."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Optional

import numpy
import torch
from allennlp.common import Lazy, Params
from allennlp.common.checks import ConfigurationError
from allennlp.data import Vocabulary

from at_allennlp.data.fields import SentenceBatch
from at_allennlp.data.tensors import on_device, on_host
from at_allennlp.data.vocabulary import labelled_words
from at_allennlp.decoding.agreement import AGREEING, Agreement, ChainOrNone
from at_allennlp.decoding.labels import as_written
from at_allennlp.decoding.record import ModelRecord
from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.decoding.word_list import WordList
from at_allennlp.evaluation.conll18 import COUNTS, conll18_scores, count_conll18
from at_allennlp.evaluation.tagger_scores import named_metrics
from at_allennlp.formats.tagged_text import Column
from at_allennlp.modules.heads.categorical import SoftmaxHead
from at_allennlp.modules.heads.decoders import Decoder
from at_allennlp.modules.heads.head import CountedScores, Distribution, Head
from at_allennlp.modules.heads.tags import CrfHead
from at_allennlp.modules.run_files import COMBINATIONS, WORD_LISTS, stored_if_any, stored_json
from at_allennlp.sentence import ARCS, FEATURES, LEMMAS, TAGS, Sentence
from at_allennlp.words.packing import Packing

# A CRF's cost grows with the square of its labels. Past this, further columns do without.
_MOST_CRF_LABELS = 32
_OWN_HEADS = {FEATURES: "features", LEMMAS: "lemmas", ARCS: "trees"}

Scores = dict[str, Any]  # what each head gave, by column


def _usual_head(column: Column, is_first: bool, examples: Sequence[Sentence]) -> str:
    if column.name in _OWN_HEADS:
        return _OWN_HEADS[column.name]
    if is_first or column.scheme is not None:
        return "crf"
    labels = {tag for sentence in examples for tag in sentence.columns[column.name] if tag}
    return "crf" if len(labels) <= _MOST_CRF_LABELS else "softmax"


class Heads(torch.nn.Module):
    """Builds a head for each column of `record`, and notes its type there.

    The loss is the sum of the heads'. The first column's tags and metrics have the plain names
    `tags` and `accuracy`; named columns also have theirs under their own names.
    """

    def __init__(
        self,
        record: ModelRecord,
        recipes: Mapping[str, Lazy[Head]],
        decoder: Optional[Lazy[Decoder]],
        examples: Sequence[Sentence],
        input_dim: int,
        vocab: Vocabulary,
        serialization_dir: Optional[str],
        span_margin: float = 0.0,
    ) -> None:
        super().__init__()
        shared = {"decoder": decoder, "span_margin": span_margin}
        self.names = [column.name for column in record.columns]
        # The recipe for trees has a setting for features, which a reader may do without.
        for name in recipes.keys() - {*self.names, *record.left_out, FEATURES}:
            raise ConfigurationError(
                f"model.heads.{name} is for no column. The reader has {', '.join(self.names)}."
            )
        for column in record.columns:
            settings = _settings_of(recipes.get(column.name))
            usual = column.head or _usual_head(column, column.name == self.names[0], examples)
            column.head = settings.setdefault("type", usual)
            head = Head.from_params(
                Params(settings, f"model.heads.{column.name}."),
                column=column,
                input_dim=input_dim,
                vocab=vocab,
                examples=examples,
                serialization_dir=serialization_dir,
                **{name: value for name, value in shared.items() if name not in settings},
            )
            # Not add_module, which refuses a name such as `type` that Module has a use for.
            self._modules[column.name] = head
        self.word_lists: dict[str, WordList] = {}
        for name, stored in stored_if_any(serialization_dir, WORD_LISTS).items():
            if labels := getattr(self._modules.get(name), "labels", None):
                self.word_lists[name] = WordList(stored, labels, labelled_words(vocab))
        count = partial(count_conll18, absent=record.left_out)
        self._treebank = CountedScores(count, COUNTS, conll18_scores)
        self.column_agreement = self._find_agreement(examples, serialization_dir)

    def _find_agreement(self, examples: Sequence[Sentence], folder: Optional[str]) -> Agreement:
        """A model that was stored without its combinations goes on tagging without them."""
        labels = {
            name: head.labels
            for name, head in self
            if name in AGREEING
            and isinstance(head, (CrfHead, SoftmaxHead))
            and not head.column.scheme
        }
        if not examples or len(labels) < 2:
            return Agreement(stored_if_any(folder, COMBINATIONS), labels)
        counts: Counter[tuple[Optional[str], ...]] = Counter()
        for each in examples:
            known = {name: as_written(self[name].column, each.columns[name]) for name in labels}
            counts.update(zip(*(known.get(name, [None] * len(each.words)) for name in AGREEING)))
        entries = sorted(([*tags, count] for tags, count in counts.items()), key=str)
        return Agreement(stored_json(folder, COMBINATIONS, lambda: entries), labels)

    def __getitem__(self, name: str) -> Head:
        head: Any = self._modules[name]
        return head

    def __iter__(self) -> Iterator[tuple[str, Head]]:
        return ((name, self[name]) for name in self.names)

    @property
    def first(self) -> Head:
        return self[self.names[0]]

    def forward(self, states: torch.Tensor, batch: SentenceBatch) -> Scores:
        scores = {name: head(states, batch) for name, head in self}
        for name, listed in () if self.training else self.word_lists.items():
            bonus = listed.bonus(batch.words, batch.packing)
            scores[name] = scores[name] + on_device(bonus, states.device)
        return scores

    def loss(self, scores: Scores, batch: SentenceBatch) -> torch.Tensor:
        known = [(name, head) for name, head in self if name in batch.columns]
        if not known:
            raise ConfigurationError(
                f"The reader gives the columns {list(batch.columns)}, and the model has "
                f"{self.names}. Named columns need a config of type 'tagging'."
            )
        return _weighted_sum([(head, head.loss(scores[name], batch)) for name, head in known])

    def distribution(self, scores: Scores, batch: SentenceBatch) -> Distribution:
        return _JointDistribution(self, scores, batch)

    def predict(
        self, scores: Scores, batch: SentenceBatch, confidences: bool, n_best: int
    ) -> dict[str, list[TaggedColumn]]:
        """The `n_best` sequences are the first column's."""
        results = {
            name: self[name].predict(own, batch, confidences, n_best * (name == self.names[0]))
            for name, own in scores.items()
        }

        def scores_of(name: str, words: numpy.ndarray, _: Packing) -> tuple[Any, ChainOrNone]:
            head = self[name]
            chain = head.decoder.decoding_chain().arrays() if isinstance(head, CrfHead) else None
            return on_host(scores[name])[words], chain

        if not self.training:
            self.column_agreement.mend(results, batch.packing, scores_of)
        return results

    def decode_and_score(self, scores: Scores, batch: SentenceBatch) -> dict[str, Any]:
        """The model's outputs. Training decodes the first column alone, to save time."""
        names = self.names[:1] if self.training else self.names
        results = self.predict({name: scores[name] for name in names}, batch, False, 0)
        tags = {name: [each.tags for each in own] for name, own in results.items()}
        gold = {name: self[name].gold(batch) for name in names if name in batch.columns}
        for name, values in gold.items():
            self[name].metric(tags[name], values)
        outputs: dict[str, Any] = {"tags": tags[names[0]]}
        if names != [TAGS] and not self.training:
            self._treebank(tags, gold)
            outputs["columns"] = [dict(zip(tags, each)) for each in zip(*tags.values())]
        return outputs

    def get_metrics(self, reset: bool) -> dict[str, float]:
        metrics = named_metrics({name: head.metric.get_metric(reset) for name, head in self})
        return metrics if self.names == [TAGS] else metrics | self._treebank.get_metric(reset)


class _JointDistribution:
    """Given the encoder's states the columns are independent, so their divergences add up."""

    def __init__(self, heads: Heads, scores: Scores, batch: SentenceBatch) -> None:
        self._parts = [(head, head.distribution(scores[name], batch)) for name, head in heads]

    def divergence_to(self, other: "_JointDistribution") -> torch.Tensor:
        pairs = zip(self._parts, other._parts, strict=True)
        return _weighted_sum([(head, own.divergence_to(to)) for (head, own), (_, to) in pairs])


def _weighted_sum(losses: list[tuple[Head, torch.Tensor]]) -> torch.Tensor:
    return torch.stack([head.weight * loss for head, loss in losses]).sum()


def _settings_of(recipe: Optional[Lazy[Head]]) -> dict[str, Any]:
    params = recipe._params if recipe else Params({})
    return {"type": params} if isinstance(params, str) else params.duplicate().as_dict(quiet=True)
