"""A trained model's parts as an export's members."""

from typing import Any

import numpy
import torch
from allennlp.models import Model
from allennlp.modules import Embedding
from allennlp.modules.seq2seq_encoders import LstmSeq2SeqEncoder
from allennlp.modules.seq2vec_encoders import LstmSeq2VecEncoder
from allennlp.modules.token_embedders import TokenCharactersEncoder

from at_allennlp.data.vocabulary import labelled_words
from at_allennlp.decoding.lemmas.lexicon import LemmaLexicon, in_stored_order
from at_allennlp.errors import InputError
from at_allennlp.export import graphs
from at_allennlp.export.graphs import Recurrence
from at_allennlp.models.sequence_tagger import SequenceTagger
from at_allennlp.modules.heads.categorical import FeaturesHead, SoftmaxHead
from at_allennlp.modules.heads.lemmas import LemmaHead
from at_allennlp.modules.heads.tags import CrfHead
from at_allennlp.modules.heads.trees import TreeHead
from at_allennlp.modules.inputs.context.embedder import ContextualStates
from at_allennlp.modules.inputs.context.source import NotRoundable
from at_allennlp.modules.inputs.input_table import tokenizer_members
from at_allennlp.modules.inputs.lexicon import UNKNOWN, Lexicon, WordTable
from at_allennlp.modules.inputs.parts import CasingInput, CharacterInput, ContextInput, WordInput
from at_allennlp.modules.inputs.subword_vectors import SubwordVectors
from at_allennlp.modules.lstm import FastLstmEncoder, FastTokenCharactersEncoder
from at_allennlp.modules.onnx_graph import Coding, as_array, rounded_table
from at_allennlp.runtime.exported.container import MANIFEST
from at_allennlp.runtime.exported.encoder import CONTEXT_SETTINGS, PROJECTION
from at_allennlp.runtime.exported.network import AGREEMENT, CASINGS, SENTENCES_GRAPH
from at_allennlp.runtime.exported.sessions import Session
from at_allennlp.runtime.exported.words import COMMON_WORDS, WORDS_GRAPH, RowMaker
from at_allennlp.runtime.splitter import FOLDER
from at_allennlp.words.pieces import CASING_FACTS, CASING_FLAGS

_HEADS = {
    CrfHead: "crf",
    SoftmaxHead: "softmax",
    FeaturesHead: "features",
    LemmaHead: "lemmas",
    TreeHead: "trees",
}
_FEWEST_ROUNDED_STATES = 64  # With fewer, integers save little.
_ROWS_AT_ONCE = 20_000
_COMMON_WORDS_BYTES = 8_000_000  # 19,000 words or more at the default sizes


class NotExportable(InputError):
    """The model has a part that an export cannot hold."""

    def __init__(self, part: str) -> None:
        self.reason = f"an export cannot hold its {part}"
        super().__init__(
            f"This model cannot be exported: {self.reason}. Tag with its archive; or distil it, by "
            "training a default config with the settings `teacher` and `unlabeled_data_path`."
        )


def model_members(model: Model) -> dict[str, Any]:
    """Every list of words is sorted, since the corpus's order would spell out its sentences."""
    _require("model", model, SequenceTagger)
    _check_parts(model)
    members: dict[str, Any] = {}
    limits = []  # the largest magnitude in each column of the sentence LSTM's input
    if model.word_embedding is not None:
        members, largest = _word_table(model.word_lexicon, model.word_embedding)
        limits.append(largest)
    if model.subword_vectors is not None:
        members |= _pieces(model.subword_vectors)
        limits.append(_limits_of_pieces(model.subword_vectors))
    has_vectors, characters = bool(limits), None
    if (reader := model.character_encoder) is not None:
        listed, rows = _listed_rows(model.character_lexicon, reader._embedding._module)
        members["characters.json"] = listed
        characters = rows, reader._encoder._module._module
        limits.append(numpy.ones(reader.get_output_dim()))
    if model.context is not None:
        members |= _context(model.context)
    flags = numpy.tile(CASING_FLAGS, sum(type(p) is CasingInput for p in model.inputs.values()))
    limits.append(flags.max(0))

    encoder, inputs, outputs = None, Coding(), Coding()
    if model.encoder is not None:
        lstm = model.encoder._module
        # Beside a transformer the LSTM's time hardly counts, and floats agree with the archive.
        is_rounded = lstm.hidden_size >= _FEWEST_ROUNDED_STATES and model.context is None
        encoder = Recurrence(lstm, numpy.concatenate(limits) if is_rounded else None)
        inputs, outputs = encoder.inputs, encoder.outputs
    of_words = of_flags = inputs
    if inputs.limits is not None:
        of_words, of_flags = map(Coding, numpy.split(inputs.limits, [sum(map(len, limits[:-1]))]))
    members[WORDS_GRAPH] = graphs.words_graph(has_vectors, characters, of_words)
    if flags.size:
        members[CASINGS] = Session(graphs.words_graph(True, None, of_flags))({"vectors": flags})
    members[SENTENCES_GRAPH] = graphs.sentences_graph(encoder)
    members |= _training_words(list(labelled_words(model.vocab)), members)

    for name, head in model.heads:
        members |= {f"heads/{name}/{part}": own for part, own in _head(head, outputs).items()}
    if model.heads.column_agreement.entries:
        agreement = model.heads.column_agreement
        members[AGREEMENT] = {"columns": list(agreement.labels), "entries": agreement.entries}
    for name, word_list in model.heads.word_lists.items():
        members[f"heads/{name}/word_list.json"] = word_list.contents
    return members | {FOLDER + name: content for name, content in (model.splitter or {}).items()}


def _training_words(commonest_first: list[str], members: dict[str, Any]) -> dict[str, Any]:
    """With the rows of the common ones, just as the export itself would work them out."""
    make_rows = RowMaker(members, Session(members[WORDS_GRAPH]))
    count = _COMMON_WORDS_BYTES // max(make_rows(commonest_first[:1]).nbytes, 1)
    common, rare = sorted(commonest_first[:count]), sorted(commonest_first[count:])
    return {"vocabulary.json": common + rare, COMMON_WORDS: make_rows(common)}


def _require(name: str, part: Any, *kinds: type) -> None:
    """A subclass will not do, as it may compute something else."""
    if part is not None and type(part) not in kinds:
        raise NotExportable(f"{name}, a {type(part).__name__}")


def _check_parts(model: SequenceTagger) -> None:
    _require("text_field_embedder", model.text_field_embedder)
    for name, part in model.inputs.items():
        _require(f"input {name}", part, WordInput, CharacterInput, ContextInput, CasingInput)
    _require("context", model.context, ContextualStates)
    _require("word_embedding", model.word_embedding, WordTable, Embedding)
    _require("subword_vectors", model.subword_vectors, SubwordVectors)
    _require("encoder", model.encoder, FastLstmEncoder, LstmSeq2SeqEncoder)
    if model.encoder is not None and model.encoder.stateful:
        raise NotExportable("stateful encoder")
    if (reader := model.character_encoder) is not None:
        _require("character_encoder", reader, FastTokenCharactersEncoder, TokenCharactersEncoder)
        _require("character_encoder.encoder", reader._encoder._module, LstmSeq2VecEncoder)
    for name, head in model.heads:
        _require(f"head for {name}", head, *_HEADS)


def _listed_rows(lexicon: Lexicon, embedding: Embedding) -> tuple[list[str], torch.Tensor]:
    """The entries, and standardised rows: the unknown one's, and then theirs."""
    known = {entry: row for entry, row in sorted(lexicon.ids.items()) if row != UNKNOWN}
    rows = embedding.weight[[UNKNOWN, *known.values()]]
    return list(known), lexicon.standardized(embedding, rows)


def _word_table(lexicon: Lexicon, embedding: Embedding) -> tuple[dict[str, Any], numpy.ndarray]:
    """Its members, and the largest magnitude in each column."""
    words, rows = _listed_rows(lexicon, embedding)
    members: dict[str, Any] = {
        "settings.json": {"words": words, "ignore_case": lexicon.ignore_case},
        "rows.npy": as_array(rows).astype(numpy.float16),
    }
    limits = numpy.abs(members["rows.npy"]).max(0)
    if isinstance(embedding, WordTable) and (frozen := embedding.pretrained):
        members |= {f"frozen/{name}.npy": array for name, array in frozen._asdict().items()}
        mean, scale = map(as_array, lexicon.moments(embedding))
        members["standardizer.npy"] = numpy.stack([mean, scale])
        for start in range(0, len(frozen.rows), _ROWS_AT_ONCE):
            vectors = frozen.vectors(slice(start, start + _ROWS_AT_ONCE))
            limits = numpy.maximum(limits, numpy.abs(vectors - mean).max(0) * scale)
    return {f"word_table/{name}": content for name, content in members.items()}, limits


def _pieces(vectors: SubwordVectors) -> dict[str, Any]:
    members: dict[str, Any] = {
        "settings.json": {"pooling": vectors.pooling, "recase": vectors.recase},
        "source.json": vectors.source,
        # torch converts half precision many times faster than NumPy.
        **rounded_table(torch.from_numpy(vectors.table).float()),
        "standardizer.npy": numpy.stack([vectors.mean, vectors.scale]),
    }
    members |= tokenizer_members(vectors.tokenizer_json)
    return {f"pieces/{name}": content for name, content in members.items()}


def _context(context: ContextualStates) -> dict[str, Any]:
    try:
        with context.source.rounded_members() as cached:
            members = {name: cached[name] for name in cached if name != MANIFEST}
    except NotRoundable as refusal:
        raise NotExportable(str(refusal)) from None
    return members | {
        CONTEXT_SETTINGS: {"neighbours": context.reads_neighbours, "recase": context.recase},
        PROJECTION: graphs.head_graph(Coding(), [(context.weight.T, context.bias)], False),
    }


def _limits_of_pieces(vectors: SubwordVectors) -> numpy.ndarray:
    """The largest magnitude that any word can have in each column."""
    extremes = torch.stack(torch.from_numpy(vectors.table).aminmax(dim=0)).float().numpy()
    facts = numpy.repeat([[0], [1]], CASING_FACTS * vectors.recase, axis=1)
    bounds = numpy.hstack([*[extremes] * len(vectors.pooling), facts])  # (2, columns)
    return numpy.abs((bounds - vectors.mean) * vectors.scale).max(0)


def _head(head: Any, states: Coding) -> dict[str, Any]:
    settings: dict[str, Any] = {"type": _HEADS[type(head)]}
    members: dict[str, Any] = {"settings.json": settings}
    layers = [(head.projection.weight, head.projection.bias)]
    if isinstance(head, LemmaHead):
        # An earlier release's lexicon has the corpus's order, and numbers its facts by that.
        settings["lexicon"] = in_stored_order(head.entries)
        ids = {fact: index for index, fact in enumerate(head.lexicon.facts)}
        order = [ids[fact] for fact in LemmaLexicon(settings["lexicon"]).facts]
        facts = head.projection.weight[order], head.projection.bias[order]
        layers = [(head.hidden.weight, head.hidden.bias), facts]
    elif isinstance(head, TreeHead):
        settings["labels"] = head.labels.names
        layers.insert(0, (head.hidden.weight, head.hidden.bias))
        members |= {f"{name}.npy": own for name, own in head.relation_weights()._asdict().items()}
    else:
        settings["labels"] = head.labels.names
        if head.seen is not None:
            settings["seen"] = sorted(head.seen.counts.entries)
            members["seen_weights.npy"] = as_array(head.seen.weights)
    if isinstance(head, FeaturesHead):
        layers.append((head.composition.T, head.bundle_bias))
    if isinstance(head, CrfHead):
        chain = head.decoder.decoding_chain().arrays()
        members |= {f"{name}.npy": part for name, part in chain._asdict().items()}
    members["scores.onnx"] = graphs.head_graph(states, layers, hasattr(head, "hidden"))
    return members
