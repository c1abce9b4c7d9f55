"""The tagger: word vectors and a character encoder, under a sentence encoder and its heads."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Optional

import numpy
import torch
from allennlp.common import Lazy, Params
from allennlp.common.checks import ConfigurationError
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model
from allennlp.modules import Embedding, Seq2SeqEncoder, TextFieldEmbedder, TokenEmbedder
from allennlp.modules.token_embedders import TokenCharactersEncoder
from allennlp.nn import InitializerApplicator

from at_allennlp.data.corpus_size import for_size
from at_allennlp.data.fields import SentenceBatch, normalize
from at_allennlp.data.labels import record_of
from at_allennlp.data.layout import Layout
from at_allennlp.data.seen_words import labelled_words
from at_allennlp.decoding.record import ModelRecord, with_current_names
from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.modules.dropout import FastDropout
from at_allennlp.modules.heads import Head, Heads
from at_allennlp.modules.heads.decoders import Decoder
from at_allennlp.modules.inputs import word_table  # noqa: F401 (registers it)
from at_allennlp.modules.inputs.context.embedder import ContextualStates
from at_allennlp.modules.inputs.lexicon import Lexicon, Lookup
from at_allennlp.modules.inputs.subword_vectors import SubwordVectors
from at_allennlp.modules.lstm import encode_characters, encode_words
from at_allennlp.modules.run_files import stored_splitter
from at_allennlp.modules.site import EmbeddingSite
from at_allennlp.sentence import Sentence
from at_allennlp.words.marks import TrainedMarks

# Outside training, words are embedded in runs of about this many characters, to bound memory.
_CHARACTERS_AT_ONCE = 100_000


class _LookedUp(NamedTuple):
    """All that embedding some words needs no weights for. A part that the model lacks has None."""

    words: list[str]
    seed: int
    letters: Layout
    word_rows: Optional[Lookup]
    character_rows: Optional[Lookup]
    subword_vectors: Optional[torch.Tensor]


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
    `word_embedding`.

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
        **kwargs: Any,
    ) -> None:
        super().__init__(vocab, **kwargs)
        self.record = record or _find_record(vocab, self.serialization_dir)
        self.splitter = stored_splitter(self.serialization_dir)  # as data, which a network opens
        self._marks = TrainedMarks(self.record.marks, self.has_seen)
        _require("word_embedding", word_embedding, Embedding)
        _require("subword_vectors", subword_vectors, SubwordVectors)
        _require("context", context, ContextualStates)
        self.word_embedding, self.subword_vectors = word_embedding, subword_vectors
        self.character_encoder = None
        if character_encoder is not None:
            self.character_encoder = _build_character_encoder(character_encoder)
        self.text_field_embedder, self.context = text_field_embedder, context

        parts = [word_embedding, subword_vectors, self.character_encoder, text_field_embedder]
        size = sum(part.get_output_dim() for part in [*parts, context] if part is not None)
        if not size:
            raise ConfigurationError(
                "The model has no input. Keep at least one of word_embedding, subword_vectors, "
                "character_encoder, context and text_field_embedder."
            )
        if word_embedding is not None:
            self.word_lexicon = Lexicon(
                vocab, word_embedding, standardize, unknown_smoothing, ignore_case
            )
        if word_embedding is not None or subword_vectors is not None:
            self.word_site = EmbeddingSite("words")
        if self.character_encoder is not None:
            table = self.character_encoder._embedding._module
            self.character_lexicon = Lexicon(vocab, table, standardize, unknown_smoothing)
            self.character_site = EmbeddingSite("characters")
        if context is not None:
            self.context_site = EmbeddingSite("context")
        self._sites = [child for child in self.children() if isinstance(child, EmbeddingSite)]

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
        self.character_dropout = FastDropout(
            dropout if character_dropout is None else character_dropout
        )
        if initializer is not None:
            for _, each in initializer._initializers:
                if hasattr(each, "weights"):  # from an earlier run, perhaps of format 1
                    each.weights = {**each.weights, **with_current_names(each.weights)}
            initializer(self)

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

    def __getattr__(self, name: str) -> Any:
        if name in ("labels", "projection", "decoder"):
            return getattr(self.heads.first, name)
        return super().__getattr__(name)

    def forward(
        self,
        sentences: SentenceBatch,
        tokens: Optional[TextFieldTensors] = None,
        tags: Optional[torch.Tensor] = None,  # for other models; ours come with `sentences`
        loss_only: bool = False,
    ) -> dict[str, Any]:
        """`loss_only` skips decoding and metrics, for further passes over one batch."""
        scores = self.heads(self.encode(sentences, tokens), sentences)
        outputs: dict[str, Any] = {}
        if sentences.columns:
            outputs["loss"] = self.heads.loss(scores, sentences)
        if self.training or loss_only:
            outputs["distribution"] = self.heads.distribution(scores, sentences)
        if not loss_only:
            outputs["tokens"] = sentences.sentences
            outputs.update(self.heads.decode_and_score(scores, sentences))
        return outputs

    def predict(
        self,
        batch: SentenceBatch,
        tokens: Optional[TextFieldTensors] = None,
        confidences: bool = False,
        n_best: int = 0,
    ) -> dict[str, list[TaggedColumn]]:
        """Each column's results, by sentence."""
        scores = self.heads(self.encode(batch, tokens), batch)
        return self.heads.predict(scores, batch, confidences, n_best)

    def label_scores(
        self, batch: SentenceBatch, tokens: Optional[TextFieldTensors] = None
    ) -> torch.Tensor:
        """(words, labels), for the first column."""
        return self.heads.first(self.encode(batch, tokens), batch)

    def encode(
        self, batch: SentenceBatch, tokens: Optional[TextFieldTensors] = None
    ) -> torch.Tensor:
        """(words, size): what the heads see."""
        if not self.training:  # The heads read these words too.
            sentences = map(self._marks.respelled, batch.layout.split(batch.words))
            batch.words = list(chain.from_iterable(sentences))
        sources = None
        if self._occurrences_differ():
            parts = self._embed(self.look_up(batch), batch.layout.owners, batch.hidden)
        else:
            rows: dict[str, int] = {}
            sources = numpy.array([rows.setdefault(word, len(rows)) for word in batch.words])
            parts = self.embed_alone(list(rows))
        if self.context is not None:
            parts.append(self._in_context(batch))
        if self.text_field_embedder is not None:
            if tokens is None:
                raise ConfigurationError("text_field_embedder needs the reader's token_indexers.")
            parts.append(batch.layout.unpad(self.text_field_embedder(tokens)))
        states = self.dropout(torch.cat(parts, dim=1))
        if self.encoder is not None:
            return self.dropout(encode_words(self.encoder, states, batch.layout, sources))
        return states if sources is None else states[torch.from_numpy(sources)]

    def embed_alone(self, words: list[str]) -> list[torch.Tensor]:
        """The parts of the encoder's input that do not depend on a word's neighbours."""
        found = (self._look_up(run, seed=0) for run in _in_runs(words))
        runs = [self._embed(run, numpy.zeros(len(run.words), int)) for run in found]
        return runs[0] if len(runs) == 1 else [torch.cat(part) for part in zip(*runs)]

    def _in_context(self, batch: SentenceBatch) -> torch.Tensor:
        """An edited copy gets its original's states, as the encoder would be too slow for more."""
        assert self.context is not None
        original = batch.original or batch
        if self.context not in original.scratch:
            original.scratch[self.context] = self.context(original.sentences, self._marks.respelled)
        states = original.scratch[self.context]
        if batch.hidden:
            states = states.clone()
            states[batch.hidden] = 0
        return self.context_site(states, batch.layout.owners, batch.layout.owners)

    def keep_states(self, texts: Sequence[Sequence[str]]) -> None:
        """For sentences that will be read often: keep any contextual states on disk from now on."""
        if self.context is not None:
            self.context.keep(texts, self._marks.respelled)

    def has_seen(self, word: str) -> bool:
        return normalize(word) in labelled_words(self.vocab)

    def _occurrences_differ(self) -> bool:
        """If not, everything below the encoder is computed once for each distinct word."""
        in_context = self.text_field_embedder is not None or self.context is not None
        return self.training or in_context or any(site.is_watched for site in self._sites)

    def look_up(self, batch: SentenceBatch) -> _LookedUp:
        """In training this is done once for all passes over a batch, and may be done early."""
        if not self.training:
            return self._look_up(batch.words, seed=0)
        if self not in batch.scratch:
            batch.scratch[self] = self._look_up(batch.words, batch.seed)
        return batch.scratch[self]

    def _look_up(self, words: list[str], seed: int) -> _LookedUp:
        word_rows = character_rows = vectors = None
        if self.word_embedding is not None:
            word_rows = self.word_lexicon.look_up(words, seed)
        if self.character_encoder is not None:
            character_rows = self.character_lexicon.look_up("".join(words), seed)
        if self.subword_vectors is not None:
            vectors = self.subword_vectors(words)
        letters = Layout(list(map(len, words)))
        return _LookedUp(words, seed, letters, word_rows, character_rows, vectors)

    def _embed(
        self, found: _LookedUp, owners: numpy.ndarray, hidden: Sequence[int] = ()
    ) -> list[torch.Tensor]:
        words, seed, layout = found.words, found.seed, found.letters
        parts = []
        if self.word_embedding is not None:
            parts.append(self.word_lexicon(self.word_embedding, words, seed, found.word_rows))
        if found.subword_vectors is not None:
            parts.append(found.subword_vectors)
        if parts:
            vectors = torch.cat(parts, dim=1)
            if hidden:
                vectors[hidden] = 0
            parts = [self.word_site(vectors, owners, owners)]
        if self.character_encoder is not None:
            table = self.character_encoder._embedding._module
            # (characters, size)
            vectors = self.character_lexicon(table, "".join(words), seed, found.character_rows)
            vectors = self.character_site(vectors, owners[layout.owners], layout.owners)
            vectors = self.character_dropout(vectors)
            parts.append(encode_characters(self.character_encoder, vectors, layout))
        return parts

    def get_metrics(self, reset: bool = False) -> dict[str, float]:
        return self.heads.get_metrics(reset)


def _in_runs(words: list[str]) -> Iterator[list[str]]:
    start = characters = 0
    for end, word in enumerate(words):
        if characters > _CHARACTERS_AT_ONCE:
            yield words[start:end]
            start, characters = end, 0
        characters += len(word)
    yield words[start:]
