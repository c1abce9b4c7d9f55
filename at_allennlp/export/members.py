"""A trained model's parts as an export's members."""

from typing import Any, Optional

import numpy
import torch
from allennlp.models import Model
from allennlp.modules import Embedding
from allennlp.modules.seq2seq_encoders import LstmSeq2SeqEncoder
from allennlp.modules.seq2vec_encoders import LstmSeq2VecEncoder
from allennlp.modules.token_embedders import TokenCharactersEncoder

from at_allennlp.data.fields import WORDS
from at_allennlp.data.seen_words import labelled_words
from at_allennlp.errors import InputError
from at_allennlp.export import graphs
from at_allennlp.export.bottleneck import Narrowing
from at_allennlp.export.recurrence import Recurrence
from at_allennlp.export.subwords import subword_limits, subword_members
from at_allennlp.models.sequence_tagger import SequenceTagger
from at_allennlp.modules.compiled import on_host
from at_allennlp.modules.heads.categorical import FeaturesHead, SoftmaxHead
from at_allennlp.modules.heads.lemmas import LemmaHead
from at_allennlp.modules.heads.tags import CrfHead
from at_allennlp.modules.inputs.lexicon import UNKNOWN, Lexicon
from at_allennlp.modules.inputs.subword_vectors import SubwordVectors
from at_allennlp.modules.inputs.word_table import WordTable
from at_allennlp.modules.lstm import FastLstmEncoder, FastTokenCharactersEncoder
from at_allennlp.runtime.exported.opening import SENTENCEPIECE, sentencepiece_of
from at_allennlp.runtime.exported.words import COMMON_WORDS, RowMaker
from at_allennlp.runtime.splitter import FOLDER

_HEADS = {CrfHead: "crf", SoftmaxHead: "softmax", FeaturesHead: "features", LemmaHead: "lemmas"}
_FEWEST_ROUNDED_STATES = 64  # With fewer, integers save little.
_COMMON_WORDS_BYTES = 8_000_000  # 19,000 words or more at the default sizes


class NotExportable(InputError):
    """The model has a part that an export cannot hold."""

    def __init__(self, name: str, part: Any) -> None:
        self.reason = f"an export cannot hold its {name}, a {type(part).__name__}"
        super().__init__(
            f"This model cannot be exported: {self.reason}. Tag with its archive; or distil it, by "
            "training a default config with the settings `teacher` and `unlabeled_data_path`."
        )


def model_members(model: Model) -> dict[str, Any]:
    _require("model", model, SequenceTagger)
    _check_parts(model)
    members: dict[str, Any] = {"vocabulary.json": list(labelled_words(model.vocab))}
    if model.word_embedding is not None:
        members |= _word_table(model.word_lexicon, model.word_embedding)
    if model.subword_vectors is not None:
        vocabulary = model.vocab.get_token_to_index_vocabulary(WORDS)
        members |= subword_members(model.subword_vectors, vocabulary)
    members |= encoder_members(model, members)
    for name, listed in model.heads.word_lists.items():
        members[f"heads/{name}/word_list.json"] = listed.stored
    members |= {FOLDER + name: content for name, content in (model.splitter or {}).items()}
    return members


def encoder_members(
    model: SequenceTagger, tables: dict[str, Any], narrowing: Optional[Narrowing] = None
) -> dict[str, Any]:
    """All that lies between the `tables` of vectors and the labels' scores."""
    members: dict[str, Any] = {}
    limits = []  # the largest magnitude in each column of the encoder's input
    if model.word_embedding is not None:
        limits.append(numpy.abs(tables["word_table/rows.npy"]).max(0))
    if model.subword_vectors is not None:
        limits.append(subword_limits(model.subword_vectors))
    characters = None
    if (reader := model.character_encoder) is not None:
        listed, rows = _listed_rows(model.character_lexicon, reader._embedding._module)
        members["characters.json"] = listed
        characters = rows, reader._encoder._module._module
        limits.append(numpy.ones(reader.get_output_dim()))
    has_vectors = model.word_embedding is not None or model.subword_vectors is not None
    encoder = None
    if model.encoder is not None:
        lstm = model.encoder._module
        joined = torch.from_numpy(numpy.concatenate(limits, dtype=numpy.float32))
        encoder = Recurrence(lstm, joined if is_rounded(lstm) else None, narrowing)
    members |= graphs.word_members(has_vectors, characters, encoder)
    members[COMMON_WORDS] = _common_words(tables | members)
    members |= graphs.sentence_members(encoder)
    for name, head in model.heads:
        parts = _head(head, encoder)
        members |= {f"heads/{name}/{part}": content for part, content in parts.items()}
    return members


def is_rounded(lstm: torch.nn.LSTM) -> bool:
    return lstm.hidden_size >= _FEWEST_ROUNDED_STATES


def _common_words(members: dict[str, Any]) -> numpy.ndarray:
    """The rows of the first training words, just as the export itself would work them out."""
    sentencepiece = sentencepiece_of(members.get(SENTENCEPIECE))
    row_maker = RowMaker(members, lambda: sentencepiece)
    vocabulary = members["vocabulary.json"]
    count = _COMMON_WORDS_BYTES // row_maker(vocabulary[:1]).nbytes
    return row_maker(vocabulary[:count])


def _require(name: str, part: Any, *kinds: type) -> None:
    """A subclass will not do, as it may compute something else."""
    if part is not None and type(part) not in kinds:
        raise NotExportable(name, part)


def _check_parts(model: SequenceTagger) -> None:
    _require("text_field_embedder", model.text_field_embedder)
    _require("context", model.context)
    _require("word_embedding", model.word_embedding, WordTable, Embedding)
    _require("subword_vectors", model.subword_vectors, SubwordVectors)
    _require("encoder", model.encoder, FastLstmEncoder, LstmSeq2SeqEncoder)
    if model.encoder is not None and model.encoder.stateful:
        raise NotExportable("stateful encoder", model.encoder)
    if (reader := model.character_encoder) is not None:
        _require("character_encoder", reader, FastTokenCharactersEncoder, TokenCharactersEncoder)
        _require("character_encoder.encoder", reader._encoder._module, LstmSeq2VecEncoder)
    for name, head in model.heads:
        _require(f"head for {name}", head, *_HEADS)


def _listed_rows(
    lexicon: Lexicon, embedding: Embedding, further: Optional[torch.Tensor] = None
) -> tuple[list[str], torch.Tensor]:
    """The entries, and standardised rows: the unknown one's, theirs, and any further ones."""
    known = {entry: row for entry, row in lexicon.ids.items() if row != UNKNOWN}
    rows = embedding.weight[[UNKNOWN, *known.values()]]
    if further is not None:
        rows = torch.cat([rows, further])
    return list(known), lexicon.standardized(embedding, rows)


def _word_table(lexicon: Lexicon, embedding: Embedding) -> dict[str, Any]:
    pretrained, further = [], None
    if isinstance(embedding, WordTable):
        pretrained = embedding.pretrained_words
        _, further = embedding.pretrained_rows(pretrained, numpy.arange(len(pretrained)))
    words, rows = _listed_rows(lexicon, embedding, further)
    settings = {"words": words, "pretrained": pretrained, "ignore_case": lexicon.ignore_case}
    return {
        "word_table/settings.json": settings,
        "word_table/rows.npy": on_host(rows).astype(numpy.float16),
    }


def _head(head: Any, encoder: Optional[Recurrence]) -> dict[str, Any]:
    settings: dict[str, Any] = {"type": _HEADS[type(head)]}
    members: dict[str, Any] = {"settings.json": settings}
    layers = [(head.projection.weight, head.projection.bias)]
    if isinstance(head, LemmaHead):
        settings["lexicon"] = head.entries
        layers.insert(0, (head.hidden.weight, head.hidden.bias))
    else:
        settings["labels"] = head.labels.names
        if head.seen is not None:
            settings["seen"] = head.seen.counts.entries
            members["seen_weights.npy"] = on_host(head.seen.weights)
    if isinstance(head, FeaturesHead):
        layers.append((head.composition.T, head.bundle_bias))
    if isinstance(head, CrfHead):
        chain = head.decoder.decoding_chain().arrays()
        members |= {f"{name}.npy": part for name, part in chain._asdict().items()}
    members["scores.onnx"] = graphs.head_graph(encoder, layers, isinstance(head, LemmaHead))
    return members
