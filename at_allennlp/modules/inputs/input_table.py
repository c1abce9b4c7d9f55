"""Fetching a Hugging Face model's input table and tokenizer, once for each user."""

import base64
import hashlib
import json
import logging
import pickle
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Optional

import numpy
import torch
from allennlp.common import file_utils
from huggingface_hub import hf_hub_download
from huggingface_hub.constants import HUGGINGFACE_HUB_CACHE as HF_CACHE
from huggingface_hub.repocard import metadata_load
from huggingface_hub.utils import EntryNotFoundError
from safetensors import SafetensorError, safe_open
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import Tokenizer
from yaml import YAMLError

from at_allennlp.errors import InputError
from at_allennlp.files import CACHE_REMEDY, read_json, write_json, write_once, writing_under
from at_allennlp.modules.run_files import load_tensors

logger = logging.getLogger(__name__)

TABLE, TOKENIZER, SOURCE = "table.npy", "tokenizer.json", "source.json"
SENTENCEPIECE = "sentencepiece.model"
_TABLE_NAMES = (
    "word_embeddings.weight",
    "tok_embeddings.weight",
    "embed_tokens.weight",
    "shared.weight",
    "wte.weight",
)
_MODEL2VEC_TABLE = "embeddings"
_FETCH_REMEDY = "It needs the network once, or a local folder in model.subword_vectors.model_name. "
_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


# Not through transformers: the release in AllenNLP's own pins cannot read safetensors files.
class _ModelFiles:
    """The files of a local folder, or of one commit on the hub."""

    def __init__(self, model_name: str, revision: Optional[str]) -> None:
        self._name, self._asked = model_name, revision
        self.commit: Optional[str] = None

    def fetch(self, file: str) -> Optional[Path]:
        if Path(self._name).is_dir():
            return path if (path := Path(self._name, file)).exists() else None
        try:
            path = Path(hf_hub_download(self._name, file, revision=self.commit or self._asked))
        except EntryNotFoundError as error:
            if isinstance(error, FileNotFoundError):  # The hub is out of reach.
                raise
            return None
        self.commit = path.parent.name  # The cache keeps files in snapshots/COMMIT/.
        return path


def _table_name(names: Iterable[str]) -> str:
    for name in names:
        if name.endswith(_TABLE_NAMES) or name == _MODEL2VEC_TABLE:
            return name
    raise ValueError(f"none of its weights is named like {', '.join(_TABLE_NAMES)}")


def _find_weights(files: _ModelFiles) -> Path:
    """The file with the table: the only one, or one shard."""
    for name in _WEIGHT_FILES:
        path = files.fetch(name)
        if path is None and (index := files.fetch(f"{name}.index.json")):
            shards = json.loads(index.read_bytes())["weight_map"]
            path = files.fetch(shards[_table_name(shards)])
        if path is not None:
            return path
    raise ValueError(f"it has no {' or '.join(_WEIGHT_FILES)}, whole or in shards")


def _read_table(files: _ModelFiles) -> torch.Tensor:
    path = _find_weights(files)
    if path.suffix != ".safetensors":
        weights = load_tensors(path)
        return weights[_table_name(weights)]
    with safe_open(str(path), framework="pt") as file:
        name = _table_name(file.keys())
        table = file.get_tensor(name)
        # model2vec may share rows between pieces, and scale each piece.
        if name == _MODEL2VEC_TABLE and "mapping" in file.keys():
            table = table[file.get_tensor("mapping").long()]
        if name == _MODEL2VEC_TABLE and "weights" in file.keys():
            table = table * file.get_tensor("weights").unsqueeze(1)
    return table


def _read_tokenizer(files: _ModelFiles) -> Tokenizer:
    path = files.fetch(TOKENIZER)
    if path is None:
        raise ValueError(f"it has no {TOKENIZER}")
    content = json.loads(path.read_bytes())
    model: dict[str, Any] = content["model"]
    if "merges" in model:  # tokenizers 0.20 began to write pairs, which ours cannot read.
        model["merges"] = [m if isinstance(m, str) else " ".join(m) for m in model["merges"]]
    try:
        tokenizer = Tokenizer.from_str(json.dumps(content))
    except Exception as error:  # The library raises nothing narrower.
        raise ValueError(f"the tokenizers library here cannot read its {TOKENIZER}") from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _extract(model_name: str, revision: Optional[str], folder: Path) -> None:
    logger.warning("Fetching the input table of %s. This happens once.", model_name)
    files = _ModelFiles(model_name, revision)
    try:
        with writing_under(Path(HF_CACHE), "Set HF_HOME to a folder with room in it."):
            tokenizer, table = _read_tokenizer(files), _read_table(files)
        if len(table) < tokenizer.get_vocab_size(with_added_tokens=False):
            raise ValueError("its tokenizer has more pieces than its table has rows")
    except InputError:
        raise
    except (OSError, ValueError, KeyError, SafetensorError, pickle.UnpicklingError) as error:
        is_unreachable = isinstance(error, OSError)
        raise InputError(
            f"Could not load {model_name!r} for the subword vectors: {str(error).splitlines()[0]}\n"
            + (
                _FETCH_REMEDY
                if is_unreachable
                else "Choose another model.subword_vectors.model_name. "
            )
            + """To train without it, add: -o '{"model.subword_vectors": null}'"""
        ) from error
    (folder / TOKENIZER).write_text(tokenizer.to_str(), encoding="utf-8")
    numpy.save(folder / TABLE, table.half().numpy())
    write_json(folder / SOURCE, source_of(model_name, files.commit))


def source_of(model_name: str, commit: Optional[str]) -> dict[str, Optional[str]]:
    """A model's name, commit and licence, to store with what is made from it. It holds no path."""
    licence = None
    with suppress(OSError, ValueError, YAMLError):  # Its card may be out of reach, or malformed.
        if card := _ModelFiles(model_name, commit).fetch("README.md"):
            licence = (metadata_load(card) or {}).get("license")
    name = Path(model_name).resolve().name if Path(model_name).is_dir() else model_name
    return {"model_name": name, "revision": commit, "license": licence}


def cached_input_table(model_name: str, revision: Optional[str] = None) -> Path:
    """A folder in AllenNLP's cache that holds `TABLE`, `TOKENIZER` and `SOURCE`."""
    identity = [model_name, revision] if revision else [model_name]
    if Path(model_name).is_dir():  # a local model may be saved again under the same name
        files = sorted(Path(model_name).resolve().iterdir())
        identity = [f"{path} {path.stat().st_mtime_ns}" for path in files]
    digest = hashlib.sha256("\n".join(identity).encode()).hexdigest()[:16]
    folder = Path(file_utils.CACHE_ROOT, "input_tables", f"{Path(model_name).name}-{digest}")
    with writing_under(Path(file_utils.CACHE_ROOT), CACHE_REMEDY):
        write_once(folder, lambda new: _extract(model_name, revision, new))
        source = read_json(folder / SOURCE) or {}
        if "license" not in source:  # An earlier release cached the table.
            with suppress(OSError):  # The cache may be read-only.
                write_json(folder / SOURCE, source_of(model_name, source.get("revision")))
    return folder


def tokenizer_members(tokenizer_json: bytes) -> dict[str, bytes]:
    """A tokenizer under its file's name, in the form that is quickest to open."""
    tokenizer = json.loads(tokenizer_json)
    normalizer = tokenizer["normalizer"] or {}
    if tokenizer["model"]["type"] == "Unigram" and normalizer.get("type") == "Precompiled":
        return {SENTENCEPIECE: _sentencepiece_model(tokenizer)}
    return {"tokenizer.model": tokenizer_json}


def _sentencepiece_model(tokenizer: dict[str, Any]) -> bytes:
    """The one that a tokenizer came from, which splits ten times as fast in far less memory."""
    model, kinds = ModelProto(), ModelProto.SentencePiece
    special = {token["id"]: kinds.CONTROL for token in tokenizer["added_tokens"]}
    special[tokenizer["model"]["unk_id"]] = kinds.UNKNOWN
    vocabulary = tokenizer["model"]["vocab"]
    last_ids = {piece: index for index, (piece, _) in enumerate(vocabulary)}
    for index, (piece, score) in enumerate(vocabulary):
        if last_ids[piece] != index:  # Hugging Face takes the last, and SentencePiece refuses two.
            piece += f" {index}"  # No piece with a space ever matches.
        model.pieces.add(piece=piece, score=score, type=special.get(index, kinds.NORMAL))
    rules = tokenizer["normalizer"]["precompiled_charsmap"]
    model.normalizer_spec.precompiled_charsmap = base64.b64decode(rules)
    return model.SerializeToString()
