"""The tagger's inputs: each gives every word a vector, and the encoder reads them side by side."""

from collections.abc import Sequence
from typing import Optional
from weakref import WeakKeyDictionary

import numpy
import torch
from allennlp.common import Registrable
from allennlp.common.checks import ConfigurationError
from allennlp.data import TextFieldTensors
from allennlp.modules import Embedding, TextFieldEmbedder
from allennlp.modules.token_embedders import TokenCharactersEncoder

from at_allennlp.data.fields import Respell, SentenceBatch
from at_allennlp.data.tensors import on_device, unpad
from at_allennlp.modules.inputs.context.embedder import ContextualStates
from at_allennlp.modules.inputs.lexicon import Lexicon
from at_allennlp.modules.inputs.subword_vectors import SubwordVectors
from at_allennlp.modules.lstm import FastDropout, encode_characters
from at_allennlp.words.packing import Packing
from at_allennlp.words.pieces import CASING_FLAGS, casing_rows, has_no_case


class EmbeddingSite(torch.nn.Module):
    """Passes vectors through unchanged; a forward hook may replace them.

    `sentences` says which sentence each row is in, and `units` which rows share a norm when each
    embedding is normalised on its own.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    @property
    def is_watched(self) -> bool:
        return bool(self._forward_hooks)

    def forward(
        self, vectors: torch.Tensor, sentences: numpy.ndarray, units: numpy.ndarray
    ) -> torch.Tensor:
        return vectors


class Input(Registrable):
    """Gives each word of a batch a vector of `size` numbers.

    The model adopts the input's `modules` under their names, so that they are trained, moved and
    saved with it. Vectors that pass through an `EmbeddingSite` among them can be perturbed. An
    input that is registered can be listed in `model.inputs`; its constructor may ask for `vocab`.
    """

    def __init__(self, size: int, **modules: Optional[torch.nn.Module]) -> None:
        self.size, self.modules = size, modules

    def embed(self, batch: SentenceBatch, tokens: Optional[TextFieldTensors]) -> torch.Tensor:
        """(words, size), on any device. `tokens` come from the reader's `token_indexers`."""
        raise NotImplementedError


class WordInput(Input):
    """A row of the word table beside the subword vectors. Together they are the site "words"."""

    def __init__(
        self,
        table: Optional[Embedding],
        lexicon: Optional[Lexicon],
        subwords: Optional[SubwordVectors],
    ) -> None:
        self._table, self._lexicon, self._subwords = table, lexicon, subwords
        self._site = EmbeddingSite("words")
        super().__init__(
            sum(part.get_output_dim() for part in (table, subwords) if part is not None),
            word_embedding=table,
            subword_vectors=subwords,
            word_lexicon=lexicon,
            word_site=self._site,
        )

    def embed(self, batch: SentenceBatch, tokens: Optional[TextFieldTensors]) -> torch.Tensor:
        parts = []
        if self._lexicon is not None:
            seed = batch.seed if self._lexicon.training else 0
            parts.append(self._lexicon(self._table, batch.words, seed))
        if self._subwords is not None:
            parts.append(self._subwords(batch.words))
        return _offered(self._site, torch.cat(parts, dim=1), batch)


class CharacterInput(Input):
    """A word's spelling, encoded. The characters' embeddings are the site "characters"."""

    def __init__(self, encoder: TokenCharactersEncoder, lexicon: Lexicon, dropout: float) -> None:
        self._encoder, self._lexicon = encoder, lexicon
        self._site, self._dropout = EmbeddingSite("characters"), FastDropout(dropout)
        super().__init__(
            encoder.get_output_dim(),
            character_encoder=encoder,
            character_lexicon=lexicon,
            character_site=self._site,
            character_dropout=self._dropout,
        )

    def embed(self, batch: SentenceBatch, tokens: Optional[TextFieldTensors]) -> torch.Tensor:
        if self._lexicon.training:
            return self._encode(batch.words, batch.packing.owners, batch.seed)
        if self._site.is_watched:
            return self._encode(batch.words, batch.packing.owners)
        # All occurrences of a word are alike, so each distinct one is encoded once.
        rows: dict[str, int] = {}
        places = numpy.array([rows.setdefault(word, len(rows)) for word in batch.words])
        encoded = self._encode(list(rows), numpy.zeros(len(rows), numpy.int64))
        return encoded.index_select(0, on_device(places, encoded.device))

    def _encode(
        self, words: Sequence[str], sentences: numpy.ndarray, seed: int = 0
    ) -> torch.Tensor:
        letters = Packing(list(map(len, words)))
        # (characters, size)
        vectors = self._lexicon(self._encoder._embedding._module, "".join(words), seed)
        vectors = self._site(vectors, sentences[letters.owners], letters.owners)
        return encode_characters(self._encoder, self._dropout(vectors), letters)


@Input.register("casing")
class CasingInput(Input):
    """Whether a word's sentence is all in capitals, in lower case, or in initial capitals.

    Without it, a model that trains on recased sentences learns to distrust capitals everywhere.
    """

    def __init__(self) -> None:
        super().__init__(CASING_FLAGS.shape[1])

    def embed(self, batch: SentenceBatch, tokens: Optional[TextFieldTensors]) -> torch.Tensor:
        return torch.from_numpy(CASING_FLAGS[casing_rows(batch.packing.split(batch.words))])


class TextFieldInput(Input):
    """Any of AllenNLP's embedders."""

    def __init__(self, embedder: TextFieldEmbedder) -> None:
        super().__init__(embedder.get_output_dim(), text_field_embedder=embedder)
        self._embedder = embedder

    def embed(self, batch: SentenceBatch, tokens: Optional[TextFieldTensors]) -> torch.Tensor:
        if tokens is None:
            raise ConfigurationError("text_field_embedder needs the reader's token_indexers.")
        return unpad(self._embedder(tokens), batch.packing)


class ContextInput(Input):
    """Each word's state in a frozen encoder, which is the site "context"."""

    def __init__(self, states: ContextualStates, respell: Respell) -> None:
        self._states, self._respell, self._site = states, respell, EmbeddingSite("context")
        self._of_batch: WeakKeyDictionary[SentenceBatch, torch.Tensor] = WeakKeyDictionary()
        super().__init__(states.get_output_dim(), context=states, context_site=self._site)

    def embed(self, batch: SentenceBatch, tokens: Optional[TextFieldTensors]) -> torch.Tensor:
        original = batch.original or batch
        if original not in self._of_batch:
            self._of_batch[original] = self._states(original.sentences, self._respell)
        states = self._of_batch[original]
        if batch.original is not None and self._states.recase:
            states = self._with_case_lost(states, original, batch)
        return _offered(self._site, states, batch)

    def _with_case_lost(
        self, states: torch.Tensor, original: SentenceBatch, edited: SentenceBatch
    ) -> torch.Tensor:
        """Of all edits the encoder sees this one alone, since it adds just one copy to store."""
        pairs = enumerate(zip(original.sentences, edited.sentences))
        lost = [n for n, (old, new) in pairs if has_no_case(new) and not has_no_case(old)]
        if not lost:
            return states
        lowered = [[word.lower() for word in original.sentences[n]] for n in lost]
        places = on_device(original.packing.positions_of(numpy.array(lost)), states.device)
        return states.index_copy(0, places, self._states(lowered, self._respell))


def _offered(site: EmbeddingSite, vectors: torch.Tensor, batch: SentenceBatch) -> torch.Tensor:
    """The words' vectors as the adversaries leave them: some hidden, and all perturbed."""
    if batch.hidden:
        vectors = vectors.index_fill(0, on_device(numpy.array(batch.hidden), vectors.device), 0)
    return site(vectors, batch.packing.owners, batch.packing.owners)
