"""Finding a Hugging Face encoder, and running its lower layers in transformers."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Optional

import numpy
import torch
import transformers
from allennlp.common.checks import ConfigurationError

from at_allennlp.errors import InputError
from at_allennlp.modules.inputs import old_transformers
from at_allennlp.modules.lstm import CPU_HAS_BFLOAT16
from at_allennlp.runtime.context import Encoder
from at_allennlp.words.packing import Packing
from at_allennlp.words.pieces import Pieces

STAND_IN = "AT_ALLENNLP_ENCODER"  # the variable that names a local copy

_WIDEST_WINDOW = 512  # pieces
_BATCH_PIECES = 1_000


class EncoderFiles:
    """One revision of a model on the hub, or a folder. `location` is where it is read from."""

    def __init__(self, name: str, revision: Optional[str]) -> None:
        self._name, self._revision = name, revision
        stand_in = os.environ.get(STAND_IN)
        self.location = stand_in or name
        self._options = {"revision": None if stand_in else revision, "trust_remote_code": False}

    @cached_property
    def commit(self) -> Optional[str]:
        return old_transformers.commit_of(self.load(transformers.AutoConfig))

    def identity(self) -> list[Any]:
        """A local encoder has no commit, and may be saved again under the same name."""
        if not os.path.isdir(self.location):
            return [self.location, self.commit]
        files = sorted(Path(self.location).iterdir())
        return [[file.name, file.stat().st_mtime_ns] for file in files]

    def load(self, kind: Any, **options: Any) -> Any:
        try:
            return kind.from_pretrained(self.location, **self._options, **options)
        except (OSError, ValueError) as error:
            at = f" --revision {self._revision}" if self._revision else ""
            raise InputError(
                f"Could not load the encoder {self.location!r}: {str(error).splitlines()[0]}\n"
                f"Set {STAND_IN} to a folder that holds it. A model on the hub needs the network "
                f"once, or can be fetched elsewhere with `hf download {self._name}{at} "
                "--local-dir FOLDER`."
            ) from error


class TransformersEncoder(Encoder):
    """Any encoder, in floats. A piece's state is the mean of `layers`, which count from 1."""

    def __init__(self, files: EncoderFiles, layers: Sequence[int], device: torch.device) -> None:
        self.layers = layers
        config = files.load(transformers.AutoConfig)
        if max(layers) > config.num_hidden_layers:
            raise ConfigurationError(
                f"model.context.layers is {list(layers)}, but {files.location} has only "
                f"{config.num_hidden_layers} layers."
            )
        config.num_hidden_layers = max(layers)
        self.tokenizer = files.load(transformers.AutoTokenizer, add_prefix_space=True)
        # A run's draws must not depend on whether the cache spared it this.
        with _quietly(), torch.random.fork_rng(devices=[]):
            self.model = files.load(transformers.AutoModel, config=config).eval().to(device)
        # RoBERTa's first two positions are not for pieces.
        positions = getattr(config, "max_position_embeddings", _WIDEST_WINDOW) - 2
        self.width = min(positions, _WIDEST_WINDOW) - self.tokenizer.num_special_tokens_to_add()

    def split(self, words: Sequence[str]) -> Pieces:
        found = self.tokenizer(list(words), add_special_tokens=False, verbose=False)["input_ids"]
        found = [ids or [self.tokenizer.unk_token_id] for ids in found]
        ids = numpy.fromiter(chain.from_iterable(found), numpy.int64)
        return Pieces(ids, Packing(list(map(len, found))), self.tokenizer.unk_token_id)

    def read(self, windows: list[numpy.ndarray]) -> Iterator[numpy.ndarray]:
        states: dict[int, numpy.ndarray] = {}
        for group in Packing(list(map(len, windows))).groups(_BATCH_PIECES):
            states.update(zip(group.tolist(), self._read_batch([windows[n] for n in group])))
        return (states[place][: len(ids)] for place, ids in enumerate(windows))

    def _read_batch(self, windows: list[numpy.ndarray]) -> numpy.ndarray:
        """(windows, pieces, size), from each window's first own piece on."""
        frame = self.tokenizer.build_inputs_with_special_tokens
        framed = [torch.tensor(frame(ids.tolist())) for ids in windows]
        ids = torch.nn.utils.rnn.pad_sequence(framed, True, self.tokenizer.pad_token_id or 0)
        mask = torch.arange(ids.size(1)) < torch.tensor(list(map(len, framed))).unsqueeze(1)
        device = self.model.device
        # With its own instructions bfloat16 is twice as fast as float32, and without them slower.
        is_quicker = device.type == "cpu" and CPU_HAS_BFLOAT16
        with torch.no_grad(), torch.autocast(device.type, enabled=is_quicker):
            outputs = self.model(ids.to(device), mask.long().to(device), output_hidden_states=True)
        states = torch.stack([outputs.hidden_states[layer].float() for layer in self.layers])
        return states.mean(0)[:, frame([-1]).index(-1) :].cpu().numpy()


@contextmanager
def _quietly() -> Iterator[None]:
    """transformers would list the layers that we leave out."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
