"""Applying text edits to a batch, and carrying its perturbation over to the edited words."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, Optional

import numpy
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.common.util import END_SYMBOL, START_SYMBOL
from allennlp.data import DataLoader, Instance, Token
from allennlp.data.fields import TextField
from allennlp.models import Model
from allennlp.nn.util import move_to_device

from at_allennlp.adversarial.edits import Draft, HideVectors, SwapSpans, TextEdit
from at_allennlp.adversarial.taps import Tap
from at_allennlp.data.fields import SentenceBatch, SentenceField, as_inputs
from at_allennlp.data.tensors import on_device
from at_allennlp.decoding.labels import Tags
from at_allennlp.sentence import TAGS

Inputs = dict[str, Any]  # the arguments of the model's forward pass

_INSTANCES_SAMPLED = 10_000  # Another reader's may never end.
_ANNOTATIONS = ("lemma_", "pos_", "tag_", "dep_", "ent_type_")  # of a token


def _edited(words: Sequence[str], columns: Mapping[str, Tags], edits: Sequence[TextEdit]) -> Draft:
    draft = Draft(words, columns)
    for edit in edits:
        edit.apply(draft)
    if len(draft.words) != len(words):
        raise ConfigurationError("A text edit must keep a sentence's number of words.")
    return draft


class Editor:
    """Makes the model's inputs for new sentences, in the form of those that it trains on."""

    def __init__(self, edits: Sequence[TextEdit], model: Model, loader: DataLoader) -> None:
        self._edits, self._model = edits, model
        instances = list(loader.iter_instances())
        sentences = [instance["sentences"] for instance in instances]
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
            columns = {name: values[index] for name, values in batch.columns.items()}
            is_chosen = share == 1 or random.random() < share
            drafts.append(_edited(words, columns, self._edits if is_chosen else ()))
        inputs = self.inputs(drafts, batch.is_taught)
        return inputs | {"sentences": replace(inputs["sentences"], original=batch)}

    def inputs(self, drafts: Sequence[Draft], is_taught: bool = False) -> Inputs:
        sentences = ((draft.words, draft.columns) for draft in drafts)
        inputs = as_inputs(self._model, sentences, self._scheme, self._token_indexers)
        starts = inputs["sentences"].packing.starts.tolist()
        hidden = [start + place for start, draft in zip(starts, drafts) for place in draft.hidden]
        batch = replace(inputs["sentences"], hidden=hidden, is_taught=is_taught)
        return inputs | {"sentences": batch}


class _InputsAndInstances(Inputs):
    instances: list[Instance]


def _with_instances(collate: Callable[..., Inputs], instances: list[Instance]) -> Inputs:
    inputs = _InputsAndInstances(collate(instances))
    inputs.instances = instances
    return inputs


class TextFieldEditor:
    """For any other reader's instances: respells the `fields`, by default the first `TextField`."""

    def __init__(
        self, edits: Sequence[TextEdit], model: Model, loader: Any, fields: Optional[list[str]]
    ) -> None:
        sample = list(islice(loader.iter_instances(), _INSTANCES_SAMPLED))
        texts = [name for name, field in sample[0].items() if isinstance(field, TextField)]
        self._edits, self._model, self._fields = edits, model, fields or texts[:1]
        if not texts or set(self._fields) - set(texts) or not hasattr(loader, "collate_fn"):
            raise ConfigurationError(
                "The adversarial callback's `edits` need a data loader with a collate_fn, and "
                f"`edited_fields` among the instances' TextFields, which are {texts}."
            )
        if any(isinstance(edit, (SwapSpans, HideVectors)) and edit.rate for edit in edits):
            raise ConfigurationError("The edits swap and hide need one of at_allennlp's readers.")
        sentences = [each[name].tokens for each in sample for name in self._fields]
        if any(getattr(token, "text_id", None) is not None for token in sentences[0]):
            raise ConfigurationError(
                "The edits need words, but this reader gives ids already. For a transformer, "
                "split into words and use the indexer pretrained_transformer_mismatched."
            )
        for edit in edits:
            edit.prepare([SentenceField([token.text for token in each]) for each in sentences], [])
        # Tensors do not spell their words, so each batch has to bring its instances along.
        self._collate = loader.collate_fn
        loader.collate_fn = partial(_with_instances, self._collate)

    def edited(self, clean: Any) -> Inputs:
        copies = []
        for instance in clean.instances:
            respelled = {name: self._respelled(instance[name]) for name in self._fields}
            copies.append(Instance({**instance.fields, **respelled}))
        return move_to_device(self._collate(copies), self._model._get_prediction_device())

    def _respelled(self, field: TextField) -> TextField:
        tokens = list(field.tokens)
        for place, word in enumerate(_edited([t.text for t in tokens], {}, self._edits).words):
            if tokens[place].text not in (word, START_SYMBOL, END_SYMBOL):
                tokens[place] = Token(word, **{a: getattr(tokens[place], a) for a in _ANNOTATIONS})
        respelled = TextField(tokens, field.token_indexers)
        respelled.index(self._model.vocab)
        return respelled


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
