"""A trainable word table that can start from, and fall back on, a file of vectors."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Optional

import numpy
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.data import Vocabulary
from allennlp.modules import Embedding, TokenEmbedder

from at_allennlp.data.fields import WORDS
from at_allennlp.data.tensors import on_device
from at_allennlp.errors import InputError
from at_allennlp.formats.vectors import read_vectors
from at_allennlp.modules.run_files import stored_folder, write_once
from at_allennlp.words.spelling import look_up_pretrained, normalize

logger = logging.getLogger(__name__)


def _keep_vectors(path: str, encoding: str, words: set[str], limit: int, folder: Path) -> None:
    """Keep the vectors of `words`, and of the file's first `limit` others."""
    wanted = words | {word.lower() for word in words}
    kept: dict[str, numpy.ndarray] = {}
    for spelling, vector in read_vectors(path, encoding=encoding):
        key = normalize(spelling)
        if key not in kept and (key in wanted or limit > 0):
            kept[key] = vector
            limit -= key not in wanted
    covered = sum(word in kept or word.lower() in kept for word in words)
    if not covered:
        raise InputError(
            f"{path}: none of the {len(words)} training words has a vector in this file. "
            "Check that it is for the corpus's language."
        )
    logger.info(
        "%s covers %d of %d training words (%.1f%%); %d vectors are kept in all.",
        *(path, covered, len(words), 100 * covered / len(words), len(kept)),
    )
    numpy.save(folder / "table.npy", numpy.stack(list(kept.values())))
    (folder / "words.json").write_text(json.dumps(list(kept)), encoding="utf-8")


def _read_kept(folder: Path) -> tuple[list[str], torch.Tensor]:
    words = json.loads((folder / "words.json").read_text(encoding="utf-8"))
    return words, torch.from_numpy(numpy.load(folder / "table.npy"))


@TokenEmbedder.register("word_table")
class WordTable(Embedding):
    """An `Embedding` of the training words.

    With `pretrained_file`, the file sets `embedding_dim`; training words start from their vectors,
    and the file's first `max_unseen_words` others are kept, frozen, for prediction. A word that the
    file lacks takes the vector of its lower-case form. Without a file, rows start at random
    with `initial_std`; under standardising, the smaller it is the faster they learn.
    """

    def __init__(
        self,
        vocab: Vocabulary,
        embedding_dim: Optional[int] = None,
        pretrained_file: Optional[str] = None,
        encoding: str = "utf-8",
        max_unseen_words: int = 100_000,
        trainable: bool = True,
        sparse: bool = False,
        initial_std: Optional[float] = None,
        serialization_dir: Optional[str] = None,
    ) -> None:
        ids = vocab.get_token_to_index_vocabulary(WORDS)
        folder = stored_folder(serialization_dir, "words")
        if pretrained_file is not None:
            words = {word for word, index in ids.items() if index > 1}
            keys, pretrained = write_once(
                folder,
                lambda new: _keep_vectors(pretrained_file, encoding, words, max_unseen_words, new),
                _read_kept,
            )
        elif folder is not None and folder.exists():  # loading an archive removes pretrained_file
            keys, pretrained = _read_kept(folder)
        elif embedding_dim is not None:
            keys, pretrained = [], torch.empty(0, embedding_dim)
        else:
            raise ConfigurationError("A word_table needs embedding_dim or pretrained_file.")

        size = pretrained.size(1)
        weight = torch.randn(len(ids), size) * (initial_std or size**-0.5)
        if len(keys) > 1:
            weight = torch.randn(len(ids), size) * pretrained.std(0) + pretrained.mean(0)
        super().__init__(
            size,
            weight=weight,
            trainable=trainable,
            sparse=sparse,
            vocab_namespace=WORDS,
            vocab=vocab,
        )
        # For `fast_adam`: decay would shrink these rows away from the file's frozen ones.
        self.weight.decays = not keys
        self._rows = {key: row for row, key in enumerate(keys)}
        # Not a buffer: checkpoints would save it, and distributed workers send it at every step.
        self._pretrained = pretrained.numpy()
        entries = [vocab.get_token_from_index(index, WORDS) for index in range(len(ids))]
        places, rows = self.pretrained_rows(entries, numpy.arange(len(ids)))
        self.weight.data[places] = rows

    @property
    def pretrained_words(self) -> list[str]:
        return list(self._rows)

    def pretrained_rows(
        self, words: Sequence[str], places: numpy.ndarray
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Those of `places` whose word has a pretrained vector, and these vectors."""
        rows = look_up_pretrained(self._rows, [words[place] for place in places.tolist()])
        found, device = rows >= 0, self.weight.device
        return on_device(places[found], device), on_device(self._pretrained[rows[found]], device)
