"""The tagger: its inputs side by side, a sentence encoder, and a head for each column."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Optional

import torch
from allennlp.common import Lazy, Params
from allennlp.common.checks import ConfigurationError
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model
from allennlp.modules import Embedding, Seq2SeqEncoder, TextFieldEmbedder, TokenEmbedder
from allennlp.modules.token_embedders import TokenCharactersEncoder
from allennlp.nn import InitializerApplicator

from at_allennlp.data.corpus_size import for_size
from at_allennlp.data.fields import SentenceBatch
from at_allennlp.data.vocabulary import labelled_words, record_of
from at_allennlp.decoding.record import ModelRecord, with_current_names
from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.modules.heads import Head, Heads
from at_allennlp.modules.heads.decoders import Decoder
from at_allennlp.modules.inputs.context.embedder import ContextualStates
from at_allennlp.modules.inputs.lexicon import Lexicon
from at_allennlp.modules.inputs.parts import (
    CasingInput,
    CharacterInput,
    ContextInput,
    Input,
    TextFieldInput,
    WordInput,
)
from at_allennlp.modules.inputs.subword_vectors import SubwordVectors
from at_allennlp.modules.lstm import (
    FastDropout,
    FastLstmEncoder,
    a_core_for_each_direction,
    encode_words,
)
from at_allennlp.modules.run_files import stored_splitter
from at_allennlp.sentence import Sentence
from at_allennlp.words.spelling import TrainedMarks, normalize

# The settings for inputs. The model has an attribute for each, which is None if it lacks that one.
_EMBEDDERS = (
    "word_embedding",
    "subword_vectors",
    "character_encoder",
    "text_field_embedder",
    "context",
)


def _require(name: str, part: Any, kind: type) -> None:
    if part is not None and not isinstance(part, kind):
        raise ConfigurationError(
            f"model.{name} must be a kind of {kind.__name__}, not {type(part).__name__}. "
            "Other embedders go in model.text_field_embedder."
        )


def _build_character_encoder(recipe: Lazy[TokenEmbedder]) -> TokenCharactersEncoder:
    size = recipe._params.get("embedding", {}).get("embedding_dim")
    encoder = recipe.construct(input_size=size)
    _require("character_encoder", encoder, TokenCharactersEncoder)
    return encoder


def _find_record(vocab: Vocabulary, folder: Optional[str]) -> ModelRecord:
    found = ModelRecord.read(Path(folder)) if folder else None
    return found or record_of(vocab)


@Model.register("sequence_tagger")
class SequenceTagger(Model):
    """One encoder under a head for each column. Any part may be null, and input sizes follow.

    `word_embedding` and `subword_vectors` together are the embedding site "words"; the character
    encoder's embedding is the site "characters", and `context` gives the site "context".
    `text_field_embedder` takes any of AllenNLP's embedders, and needs `token_indexers` in the
    reader. `character_dropout`, on the character embeddings, defaults to `dropout`, which is on the
    encoder's inputs and outputs. With `ignore_case`, all the casings of a word share one row of
    `word_embedding`. `inputs` adds any registered `Input`s, each under a name of your choice.

    `heads` chooses or sets up the head of any column, by its name; `decoder` and `span_margin` are
    for the CRF heads. The training run gives `record`, which lists the columns, and `examples`, its
    sentences.
    """

    default_predictor = "sequence_tagger"

    def __init__(
        self,
        vocab: Vocabulary,
        word_embedding: Optional[TokenEmbedder] = None,
        subword_vectors: Optional[TokenEmbedder] = None,
        character_encoder: Optional[Lazy[TokenEmbedder]] = None,
        text_field_embedder: Optional[TextFieldEmbedder] = None,
        encoder: Optional[Lazy[Seq2SeqEncoder]] = None,
        decoder: Optional[Lazy[Decoder]] = Lazy(Decoder),  # noqa: B008
        standardize: bool = True,
        dropout: float = 0.5,
        character_dropout: Optional[float] = None,
        unknown_smoothing: float = 0.25,
        initializer: Optional[InitializerApplicator] = None,
        heads: Optional[dict[str, Lazy[Head]]] = None,
        record: Optional[ModelRecord] = None,
        examples: Sequence[Sentence] = (),
        ignore_case: bool = False,
        span_margin: float = 0.0,
        context: Optional[TokenEmbedder] = None,
        inputs: Optional[dict[str, Input]] = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocab, **kwargs)
        self.record = record or _find_record(vocab, self.serialization_dir)
        self.splitter = stored_splitter(self.serialization_dir)  # as data, which a network opens
        self._marks = TrainedMarks(self.record.marks, self.has_seen)
        _require("word_embedding", word_embedding, Embedding)
        _require("subword_vectors", subword_vectors, SubwordVectors)
        _require("context", context, ContextualStates)

        lexicon_of = partial(
            Lexicon, vocab, standardize=standardize, unknown_smoothing=unknown_smoothing
        )
        self.inputs: dict[str, Input] = {}
        if word_embedding is not None or subword_vectors is not None:
            lexicon = word_embedding and lexicon_of(word_embedding, ignore_case=ignore_case)
            self.inputs["words"] = WordInput(word_embedding, lexicon, subword_vectors)
        if character_encoder is not None:
            speller = _build_character_encoder(character_encoder)
            rate = dropout if character_dropout is None else character_dropout
            lexicon = lexicon_of(speller._embedding._module)
            self.inputs["characters"] = CharacterInput(speller, lexicon, rate)
        if text_field_embedder is not None:
            self.inputs["text_field"] = TextFieldInput(text_field_embedder)
        if context is not None:
            self.inputs["context"] = ContextInput(context, self._marks.respelled)
        self._adopt_inputs(inputs or {})

        size = sum(part.size for part in self.inputs.values())
        self.encoder = None
        if encoder is not None:
            self.encoder = encoder.construct(input_size=size, input_dim=size)
            size = self.encoder.get_output_dim()
        self.heads = Heads(
            self.record,
            heads or {},
            decoder,
            examples,
            size,
            vocab,
            self.serialization_dir,
            span_margin,
        )
        self.dropout = FastDropout(dropout)
        if initializer is not None:
            for _, each in initializer._initializers:
                if hasattr(each, "weights"):  # from an earlier run, perhaps of format 1
                    each.weights = {**each.weights, **with_current_names(each.weights)}
            initializer(self)

    def _adopt_inputs(self, further: dict[str, Input]) -> None:
        for name in further.keys() & self.inputs.keys():
            raise ConfigurationError(f"The model has an input {name!r} already. Rename yours.")
        self.inputs |= further
        if all(isinstance(part, CasingInput) for part in self.inputs.values()):
            raise ConfigurationError(
                f"The model has no input. Keep at least one of {', '.join(_EMBEDDERS)}."
            )
        for name in _EMBEDDERS:
            self.add_module(name, None)
        for part in self.inputs.values():
            for name, module in part.modules.items():
                if self._modules.get(name) is not None:
                    raise ConfigurationError(f"Two of the model's inputs have a module {name!r}.")
                self.add_module(name, module)

    @classmethod
    def from_params(cls, params: Params, *arguments: Any, **extras: Any) -> "SequenceTagger":
        if extras.get("record") is None:
            extras["record"] = _find_record(extras["vocab"], extras.get("serialization_dir"))
        record = extras["record"]
        params.params = for_size({**params.params, **record.inherited}, record.size)
        return super().from_params(params, *arguments, **extras)

    def load_state_dict(
        self, state_dict: Mapping[str, Any], *arguments: Any, **options: Any
    ) -> Any:
        return super().load_state_dict(with_current_names(state_dict), *arguments, **options)

    def forward(
        self,
        sentences: SentenceBatch,
        tokens: Optional[TextFieldTensors] = None,
        tags: Optional[torch.Tensor] = None,  # for other models; ours come with `sentences`
        loss_only: bool = False,
    ) -> dict[str, Any]:
        """`loss_only` skips decoding and metrics, for further passes over one batch."""
        batch = self.as_read(sentences)
        scores = self.heads(self.encode(batch, tokens), batch)
        outputs: dict[str, Any] = {}
        if batch.columns:
            outputs["loss"] = self.heads.loss(scores, batch)
        if self.training or loss_only:
            outputs["distribution"] = self.heads.distribution(scores, batch)
        if not loss_only:
            outputs["tokens"] = batch.sentences
            outputs.update(self.heads.decode_and_score(scores, batch))
        return outputs

    def predict(
        self,
        sentences: SentenceBatch,
        tokens: Optional[TextFieldTensors] = None,
        confidences: bool = False,
        n_best: int = 0,
    ) -> dict[str, list[TaggedColumn]]:
        """Each column's results, by sentence."""
        batch = self.as_read(sentences)
        scores = self.heads(self.encode(batch, tokens), batch)
        return self.heads.predict(scores, batch, confidences, n_best)

    def as_read(self, batch: SentenceBatch) -> SentenceBatch:
        """Outside training, a copy whose quotes and dashes are those of the training corpus."""
        return batch if self.training else replace(batch, respell=self._marks.respelled)

    def encode(
        self, batch: SentenceBatch, tokens: Optional[TextFieldTensors] = None
    ) -> torch.Tensor:
        """(words, size): what the heads see."""
        device = next(self.heads.parameters()).device
        embedded = [part.embed(batch, tokens).to(device) for part in self.inputs.values()]
        states = self.dropout(torch.cat(embedded, dim=1))
        if self.encoder is not None:
            states = self.dropout(encode_words(self.encoder, states, batch.packing))
        return states

    def label_names(self) -> list[str]:
        """The first column's."""
        return self.heads.first.label_names()

    def cache_states(self, texts: Sequence[Sequence[str]]) -> None:
        """For sentences that will be read often: keep any contextual states on disk from now on."""
        if self.context is not None:
            self.context.cache(texts, self._marks.respelled)

    def has_seen(self, word: str) -> bool:
        return normalize(word) in labelled_words(self.vocab)

    def get_metrics(self, reset: bool = False) -> dict[str, float]:
        return self.heads.get_metrics(reset)


def best_threading(model: Model) -> AbstractContextManager[None]:
    """For training: gives two cores to the LSTMs, if they do most of the model's work on a CPU."""
    has_lstm = isinstance(getattr(model, "encoder", None), FastLstmEncoder)
    has_embedder = getattr(model, "text_field_embedder", None) is not None
    if has_lstm and not has_embedder and next(model.parameters()).device.type == "cpu":
        return a_core_for_each_direction()
    return nullcontext()
