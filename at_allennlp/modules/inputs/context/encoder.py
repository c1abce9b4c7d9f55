"""Running the lower layers of a Hugging Face encoder on words."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Optional

import numpy
import torch
import transformers
from allennlp.common.checks import ConfigurationError

from at_allennlp.errors import InputError
from at_allennlp.modules.inputs import old_transformers

STAND_IN = "AT_ALLENNLP_ENCODER"  # the variable that names a local copy

_WIDEST_WINDOW = 512  # pieces
_MARGIN = 1 / 8  # of a window: what its neighbour sees better is only there as context
_BATCH_PIECES = 1_000


class Window(NamedTuple):
    """A text's pieces `start` to `end` are read, for the states of those in `kept`."""

    text: int
    start: int
    end: int
    kept: range


def windows_of(text: int, pieces: int, width: int) -> Iterator[Window]:
    if pieces <= width:
        yield Window(text, 0, pieces, range(pieces))
        return
    margin = int(width * _MARGIN)
    first = 0
    while first < pieces:
        start = max(min(first - margin, pieces - width), 0)
        end = start + width
        last = pieces if end == pieces else end - margin
        yield Window(text, start, end, range(first, last))
        first = last


class FrozenEncoder:
    """A word's state is the mean over its pieces and over `layers`, which count from 1."""

    def __init__(self, name: str, revision: Optional[str], layers: Sequence[int]) -> None:
        self._layers = layers
        stand_in = os.environ.get(STAND_IN)
        self.source = stand_in or name
        try:
            self._load(None if stand_in else revision)
        except (OSError, ValueError) as error:
            at = f" --revision {revision}" if revision else ""
            raise InputError(
                f"Could not load the encoder {self.source!r}: {str(error).splitlines()[0]}\n"
                f"It needs the network once. Or fetch it elsewhere, with `huggingface-cli download "
                f"{name}{at} --local-dir FOLDER`, and set {STAND_IN} to a copy of that folder."
            ) from error
        config = self._model.config
        self.commit = old_transformers.commit_of(config)
        self.size: int = config.hidden_size
        # RoBERTa's first two positions are not for pieces.
        positions = getattr(config, "max_position_embeddings", _WIDEST_WINDOW) - 2
        self._width = min(positions, _WIDEST_WINDOW) - self._tokenizer.num_special_tokens_to_add()

    def _load(self, revision: Optional[str]) -> None:
        options = {"revision": revision, "trust_remote_code": False}
        config = transformers.AutoConfig.from_pretrained(self.source, **options)
        if max(self._layers) > config.num_hidden_layers:
            raise ConfigurationError(
                f"model.context.layers is {list(self._layers)}, but {self.source} has only "
                f"{config.num_hidden_layers} layers."
            )
        config.num_hidden_layers = max(self._layers)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(
            self.source, add_prefix_space=True, **options
        )
        verbosity = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()  # It would list the layers that we leave out.
        try:
            with torch.random.fork_rng(devices=[]):  # A run's draws must not depend on the cache.
                model = transformers.AutoModel.from_pretrained(
                    self.source, config=config, **options
                )
        finally:
            transformers.logging.set_verbosity(verbosity)
        self._model = model.eval().to("cuda" if torch.cuda.is_available() else "cpu")
        if not torch.cuda.is_available() and _cpu_has_bfloat16():
            self._model.bfloat16()

    def states(self, texts: Sequence[Sequence[str]]) -> list[numpy.ndarray]:
        """For each text, (words, size) in half precision."""
        pieces, owners = zip(*map(self._split, texts), strict=True)
        windows = [w for n, ids in enumerate(pieces) for w in windows_of(n, len(ids), self._width)]
        sums = [torch.zeros(len(words), self.size) for words in texts]
        for batch in _batches(windows):
            read = self._read([pieces[window.text][window.start : window.end] for window in batch])
            for (text, start, _, kept), states in zip(batch, read, strict=True):
                own = states[kept.start - start : kept.stop - start]
                sums[text].index_add_(0, owners[text][kept.start : kept.stop], own)
        means = (total / own.bincount().unsqueeze(1) for total, own in zip(sums, owners))
        return [mean.half().numpy() for mean in means]

    def _split(self, words: Sequence[str]) -> tuple[list[int], torch.Tensor]:
        """The pieces, and the word that each belongs to. No word is left without one."""
        split = self._tokenizer(list(words), add_special_tokens=False, verbose=False)["input_ids"]
        split = [ids or [self._tokenizer.unk_token_id] for ids in split]
        owners = torch.arange(len(words)).repeat_interleave(torch.tensor(list(map(len, split))))
        return [piece for ids in split for piece in ids], owners

    def _read(self, windows: list[list[int]]) -> torch.Tensor:
        """(windows, pieces, size), from each window's first own piece on."""
        framed = list(map(self._tokenizer.build_inputs_with_special_tokens, windows))
        lengths = torch.tensor(list(map(len, framed)))
        ids = torch.nn.utils.rnn.pad_sequence(
            list(map(torch.tensor, framed)), True, self._tokenizer.pad_token_id or 0
        )
        mask = torch.arange(ids.size(1)) < lengths.unsqueeze(1)
        device = self._model.device
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            outputs = self._model(ids.to(device), mask.long().to(device), output_hidden_states=True)
        states = torch.stack([outputs.hidden_states[layer].float() for layer in self._layers])
        opening = self._tokenizer.build_inputs_with_special_tokens([-1]).index(-1)
        return states.mean(0)[:, opening:].cpu()


def _cpu_has_bfloat16() -> bool:
    """With these instructions it is twice as fast as float32, and without them slower."""
    return getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def _batches(windows: list[Window]) -> Iterator[list[Window]]:
    """Of like lengths, so that little is padding."""
    batch: list[Window] = []
    for window in sorted(windows, key=lambda window: window.end - window.start):
        if batch and (len(batch) + 1) * (window.end - window.start) > _BATCH_PIECES:
            yield batch
            batch = []
        batch.append(window)
    yield batch
