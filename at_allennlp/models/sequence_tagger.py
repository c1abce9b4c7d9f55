"""The tagger: word vectors and a character encoder, under a sentence encoder and a decoder."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Optional

import numpy
import torch
from allennlp.common import Lazy, Params
from allennlp.common.checks import ConfigurationError
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model
from allennlp.modules import Embedding, Seq2SeqEncoder, TextFieldEmbedder, TokenEmbedder
from allennlp.modules.conditional_random_field.conditional_random_field import allowed_transitions
from allennlp.modules.token_embedders import TokenCharactersEncoder
from allennlp.nn import InitializerApplicator

from at_allennlp.data.corpus_size import choose_by_size
from at_allennlp.data.fields import SentenceBatch
from at_allennlp.data.labels import LabelSet
from at_allennlp.data.layout import Layout
from at_allennlp.models.archive_format import check_format
from at_allennlp.models.metrics import TaggingScores
from at_allennlp.modules.compiled import threads_lent_to_kernels
from at_allennlp.modules.decoders import Decoder, TagDistribution
from at_allennlp.modules.dropout import FastDropout
from at_allennlp.modules.lexicon import Lexicon
from at_allennlp.modules.lstm import FastLstmEncoder, encode_characters, encode_words
from at_allennlp.modules.site import EmbeddingSite
from at_allennlp.modules.subword_vectors import SubwordVectors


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


@Model.register("sequence_tagger")
class SequenceTagger(Model):
    """Any part but the decoder may be null, and the others' input sizes follow.

    `word_embedding` and `subword_vectors` together are the embedding site "words"; the character
    encoder's embedding is the site "characters". `text_field_embedder` takes any of AllenNLP's
    embedders, and needs `token_indexers` in the reader. `character_dropout`, on the character
    embeddings, defaults to `dropout`, which is on the encoder's inputs and outputs.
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
        **kwargs: Any,
    ) -> None:
        super().__init__(vocab, **kwargs)
        if self.serialization_dir is not None:
            check_format(Path(self.serialization_dir))
        _require("word_embedding", word_embedding, Embedding)
        _require("subword_vectors", subword_vectors, SubwordVectors)
        self.labels = LabelSet(vocab)
        self.word_embedding, self.subword_vectors = word_embedding, subword_vectors
        self.character_encoder = character_encoder and _build_character_encoder(character_encoder)
        self.text_field_embedder = text_field_embedder

        parts = [word_embedding, subword_vectors, self.character_encoder, text_field_embedder]
        size = sum(part.get_output_dim() for part in parts if part is not None)
        if not size:
            raise ConfigurationError(
                "The model has no input. Keep at least one of word_embedding, subword_vectors, "
                "character_encoder and text_field_embedder."
            )
        if word_embedding is not None:
            self.word_lexicon = Lexicon(vocab, word_embedding, standardize, unknown_smoothing)
        if word_embedding is not None or subword_vectors is not None:
            self.word_site = EmbeddingSite("words")
        if self.character_encoder is not None:
            table = self.character_encoder._embedding._module
            self.character_lexicon = Lexicon(vocab, table, standardize, unknown_smoothing)
            self.character_site = EmbeddingSite("characters")
        self._sites = [child for child in self.children() if isinstance(child, EmbeddingSite)]

        self.encoder = encoder and encoder.construct(input_size=size, input_dim=size)
        if self.encoder is not None:
            size = self.encoder.get_output_dim()
        names = dict(enumerate(self.labels.names))
        constraints = allowed_transitions("BIOUL", names) if self.labels.scheme else None
        self.projection = torch.nn.Linear(size, len(names))
        # Removing the CRF leaves a softmax.
        decoder = decoder or Lazy(Decoder.by_name("softmax"))
        self.decoder = decoder.construct(num_tags=len(names), constraints=constraints)
        self.dropout = FastDropout(dropout)
        self.character_dropout = FastDropout(
            dropout if character_dropout is None else character_dropout
        )
        self._scores = TaggingScores(spans=self.labels.scheme is not None)
        if initializer is not None:
            initializer(self)

    @classmethod
    def from_params(cls, params: Params, *arguments: Any, **extras: Any) -> "SequenceTagger":
        choose_by_size(params, extras["vocab"])
        return super().from_params(params, *arguments, **extras)

    def forward(
        self,
        sentences: SentenceBatch,
        tokens: Optional[TextFieldTensors] = None,
        tags: Optional[torch.Tensor] = None,  # for other models; ours come with `sentences`
        loss_only: bool = False,
    ) -> dict[str, Any]:
        """`loss_only` skips decoding and metrics, for further passes over one batch."""
        layout, scores = sentences.layout, self.label_scores(sentences, tokens)
        outputs: dict[str, Any] = {}
        if sentences.allowed is not None:
            losses = self.decoder.negative_log_likelihood(scores, layout, sentences.allowed)
            outputs["loss"] = losses.mean().to(self.projection.weight.dtype)
        if self.training or loss_only:
            outputs["distribution"] = TagDistribution(self.decoder, scores, layout)
        if not loss_only:
            paths = layout.split(self.decoder.decode(scores.detach(), layout))
            outputs["tokens"] = sentences.sentences
            outputs["tags"] = [self.labels.to_tags(path) for path in paths]
            if sentences.gold is not None:
                self._scores(outputs["tags"], sentences.gold)
        return outputs

    def label_scores(
        self, batch: SentenceBatch, tokens: Optional[TextFieldTensors] = None
    ) -> torch.Tensor:
        """(words, labels)"""
        words, owners, sources = batch.words, batch.layout.owners, None
        if not self._occurrences_differ():
            rows: dict[str, int] = {}
            sources = numpy.array([rows.setdefault(word, len(rows)) for word in words])
            words, owners = list(rows), numpy.zeros(len(rows), numpy.int64)
        parts = self._embed(words, owners, batch.seed if self.training else 0)
        if self.text_field_embedder is not None:
            if tokens is None:
                raise ConfigurationError("text_field_embedder needs the reader's token_indexers.")
            parts.append(batch.layout.unpad(self.text_field_embedder(tokens)))
        states = self.dropout(torch.cat(parts, dim=1))
        if self.encoder is not None:
            states = self.dropout(encode_words(self.encoder, states, batch.layout, sources))
        elif sources is not None:
            states = states[torch.from_numpy(sources)]
        # Sums along a sentence overflow half precision.
        return self.projection(states).to(self.projection.weight.dtype)

    def _occurrences_differ(self) -> bool:
        """If not, everything below the encoder is computed once for each distinct word."""
        in_context = self.text_field_embedder is not None
        return self.training or in_context or any(site.is_watched for site in self._sites)

    def _embed(self, words: list[str], owners: numpy.ndarray, seed: int) -> list[torch.Tensor]:
        parts = []
        if self.word_embedding is not None:
            parts.append(self.word_lexicon(self.word_embedding, words, seed))
        if self.subword_vectors is not None:
            parts.append(self.subword_vectors(words))
        if parts:
            parts = [self.word_site(torch.cat(parts, dim=1), owners, owners)]
        if self.character_encoder is not None:
            layout = Layout([len(word) for word in words])
            table = self.character_encoder._embedding._module
            vectors = self.character_lexicon(table, "".join(words), seed)  # (characters, size)
            vectors = self.character_site(vectors, owners[layout.owners], layout.owners)
            vectors = self.character_dropout(vectors)
            parts.append(encode_characters(self.character_encoder, vectors, layout))
        return parts

    def get_metrics(self, reset: bool = False) -> dict[str, float]:
        return self._scores.get_metric(reset)


def best_threading(model: Model) -> AbstractContextManager[None]:
    """For a long run of passes: gives the cores to the kernels if they do the most work."""
    if isinstance(model, SequenceTagger) and isinstance(model.encoder, FastLstmEncoder):
        if model.text_field_embedder is None:
            return threads_lent_to_kernels()
    return nullcontext()
