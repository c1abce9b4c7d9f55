"""Fetching a Hugging Face model's input table and tokenizer, once for each user."""

import hashlib
import logging
from pathlib import Path

import huggingface_hub
import numpy
from transformers import AutoModel, AutoTokenizer

from at_allennlp.formats.errors import InputError
from at_allennlp.modules.stored import write_once

logger = logging.getLogger(__name__)

TABLE, TOKENIZER = "table.npy", "tokenizer.json"


def _extract(model_name: str, folder: Path) -> None:
    logger.warning("Fetching the input table of %s. This happens once.", model_name)
    try:
        tokenizer = AutoTokenizer.from_pretrained(model_name).backend_tokenizer
        table = AutoModel.from_pretrained(model_name).get_input_embeddings().weight
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not load {model_name!r} for the subword vectors: {str(error).splitlines()[0]}\n"
            "It needs the network once, or a local folder in model.subword_vectors.model_name. "
            """To train without it, add: -o '{"model.subword_vectors": null}'"""
        ) from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.save(str(folder / TOKENIZER), pretty=False)
    numpy.save(folder / TABLE, table.detach().half().numpy())


def cached_input_table(model_name: str) -> Path:
    """A folder in Hugging Face's cache that holds `TABLE` and `TOKENIZER`."""
    identity = [model_name]
    if Path(model_name).is_dir():  # a local model may be saved again under the same name
        files = sorted(Path(model_name).resolve().iterdir())
        identity = [f"{path} {path.stat().st_mtime_ns}" for path in files]
    digest = hashlib.sha256("\n".join(identity).encode()).hexdigest()[:16]
    cache = huggingface_hub.cached_assets_path("at_allennlp", subfolder="input_tables")
    folder = cache / f"{Path(model_name).name}-{digest}"
    return write_once(folder, lambda new: _extract(model_name, new), lambda written: written)
