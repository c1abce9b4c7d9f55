"""Fetching a Hugging Face model's input table and tokenizer, once for each user."""

import hashlib
import logging
from collections.abc import Iterable
from pathlib import Path

import numpy
import torch
from allennlp.common import file_utils
from huggingface_hub import hf_hub_download
from huggingface_hub.utils import EntryNotFoundError
from safetensors import safe_open
from tokenizers import Tokenizer

from at_allennlp.formats.errors import InputError
from at_allennlp.modules.stored import write_once

logger = logging.getLogger(__name__)

TABLE, TOKENIZER = "table.npy", "tokenizer.json"
_TABLE_NAMES = ("word_embeddings.weight", "embed_tokens.weight", "shared.weight", "wte.weight")


# Not through transformers: the release in AllenNLP's own pins cannot read safetensors files.
def _fetch(model_name: str, file: str) -> str:
    if not Path(model_name).is_dir():
        return hf_hub_download(model_name, file)
    if not Path(model_name, file).exists():
        raise FileNotFoundError(f"it has no {file}")
    return str(Path(model_name, file))


def _table_name(names: Iterable[str]) -> str:
    for name in names:
        if name.endswith(_TABLE_NAMES):
            return name
    raise ValueError(f"none of its weights is named like {', '.join(_TABLE_NAMES)}")


def _read_table(model_name: str) -> torch.Tensor:
    try:
        path = _fetch(model_name, "model.safetensors")
    except (FileNotFoundError, EntryNotFoundError):
        weights = torch.load(_fetch(model_name, "pytorch_model.bin"), map_location="cpu")
        return weights[_table_name(weights)]
    with safe_open(path, framework="pt") as file:
        return file.get_tensor(_table_name(file.keys()))


def _extract(model_name: str, folder: Path) -> None:
    logger.warning("Fetching the input table of %s. This happens once.", model_name)
    try:
        tokenizer = Tokenizer.from_file(_fetch(model_name, TOKENIZER))
        table = _read_table(model_name)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not load {model_name!r} for the subword vectors: {str(error).splitlines()[0]}\n"
            "It needs the network once, or a local folder in model.subword_vectors.model_name. "
            """To train without it, add: -o '{"model.subword_vectors": null}'"""
        ) from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.save(str(folder / TOKENIZER), pretty=False)
    numpy.save(folder / TABLE, table.half().numpy())


def cached_input_table(model_name: str) -> Path:
    """A folder in AllenNLP's cache that holds `TABLE` and `TOKENIZER`."""
    identity = [model_name]
    if Path(model_name).is_dir():  # a local model may be saved again under the same name
        files = sorted(Path(model_name).resolve().iterdir())
        identity = [f"{path} {path.stat().st_mtime_ns}" for path in files]
    digest = hashlib.sha256("\n".join(identity).encode()).hexdigest()[:16]
    folder = Path(file_utils.CACHE_ROOT, "input_tables", f"{Path(model_name).name}-{digest}")
    return write_once(folder, lambda new: _extract(model_name, new), lambda written: written)
