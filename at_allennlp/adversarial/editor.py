"""Applying text edits to a batch, and carrying its perturbation over to the edited words."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.data import Batch, DataLoader, Field, Instance, Token
from allennlp.data.fields import TextField
from allennlp.models import Model
from allennlp.nn.util import move_to_device

from at_allennlp.adversarial.edits import Draft, TextEdit
from at_allennlp.adversarial.taps import Tap
from at_allennlp.data.fields import LabelIdsField, SentenceBatch, SentenceField
from at_allennlp.data.tensors import on_device
from at_allennlp.sentence import TAGS

Inputs = dict[str, Any]  # the arguments of the model's forward pass


class Editor:
    """Makes the model's inputs for new sentences, in the form of those that it trains on."""

    def __init__(self, edits: Sequence[TextEdit], model: Model, loader: DataLoader) -> None:
        self._edits, self._model = edits, model
        instances = list(loader.iter_instances())
        sentences = [instance.fields.get("sentences") for instance in instances]
        if not isinstance(sentences[0], SentenceField):
            raise ConfigurationError(
                "The adversarial callback's `edits` need one of at_allennlp's dataset readers. "
                "Remove the edits, or use conllu_tags, column_tags or ptb_tags."
            )
        self._scheme = sentences[0].scheme
        tokens = instances[0].fields.get("tokens")
        self._token_indexers = tokens.token_indexers if tokens else None
        span_columns = [TAGS] if self._scheme else []
        if hasattr(model, "record"):
            span_columns = [column.name for column in model.record.columns if column.scheme]
        for edit in edits:
            edit.prepare(sentences, span_columns)

    def edited(self, clean: Inputs, share: float = 1.0) -> Inputs:
        """A random `share` of the sentences meet the edits."""
        batch = clean["sentences"]
        drafts = []
        for index, words in enumerate(batch.sentences):
            draft = Draft(words, {name: values[index] for name, values in batch.columns.items()})
            is_chosen = share == 1 or random.random() < share
            for edit in self._edits if is_chosen else ():
                edit.apply(draft)
            if len(draft.words) != len(words):
                raise ConfigurationError("A text edit must keep a sentence's number of words.")
            drafts.append(draft)
        inputs = self.inputs(drafts, batch.is_taught)
        return inputs | {"sentences": replace(inputs["sentences"], original=batch)}

    def inputs(self, drafts: Sequence[Draft], is_taught: bool = False) -> Inputs:
        instances = Batch(list(map(self._instance, drafts)))
        instances.index_instances(self._model.vocab)
        inputs = move_to_device(instances.as_tensor_dict(), self._model._get_prediction_device())
        starts = inputs["sentences"].packing.starts.tolist()
        hidden = [start + place for start, draft in zip(starts, drafts) for place in draft.hidden]
        batch = replace(inputs["sentences"], hidden=hidden, is_taught=is_taught)
        return inputs | {"sentences": batch}

    def _instance(self, draft: Draft) -> Instance:
        tags = next(iter(draft.columns.values()), None)
        sentence = SentenceField(draft.words, tags, self._scheme, draft.columns)
        fields: dict[str, Field] = {"sentences": sentence}
        if self._token_indexers:
            fields["tokens"] = TextField(list(map(Token, draft.words)), self._token_indexers)
            if TAGS in draft.columns:
                fields["tags"] = LabelIdsField(draft.columns[TAGS], self._scheme)
        return Instance(fields)


def carry_over(offset: torch.Tensor, tap: Tap, edited: SentenceBatch) -> torch.Tensor:
    """A vector that the edits left alone keeps its offset, and any other gets none.

    The site "characters" has a vector for each character, and any other one for each word.
    """
    clean = edited.original or edited
    same = numpy.array([old == new for old, new in zip(clean.words, edited.words, strict=True)])
    if tap.name == "context":  # These are the unedited sentence's.
        same[:] = True
    if tap.name != "characters":
        same[list(edited.hidden)] = False
        return offset.index_fill(0, on_device(numpy.flatnonzero(~same), offset.device), 0)
    before, after = (same.repeat(list(map(len, each.words))) for each in (clean, edited))
    sources, targets = (on_device(numpy.flatnonzero(k), offset.device) for k in (before, after))
    kept = offset.index_select(0, sources)
    return offset.new_zeros(len(after), offset.size(1)).index_copy_(0, targets, kept)
