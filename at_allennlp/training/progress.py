"""What `at-allennlp train` shows: a bar with the time left, a line an epoch, and the scores."""

import contextlib
import functools
import logging
import os
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from allennlp.common import Tqdm
from allennlp.common.util import is_distributed, is_global_primary
from allennlp.training import GradientDescentTrainer, TrainerCallback
from tqdm import tqdm

from at_allennlp.decoding.record import ModelRecord
from at_allennlp.sentence import TAGS
from at_allennlp.training.splits import Splits

logger = logging.getLogger(__name__)

# The command sets it. It is in the environment so that distributed workers see it too.
CALM = "AT_ALLENNLP_CALM"

_TREEBANK_NAMES = {"upos": "UPOS", "xpos": "XPOS", "feats": "UFeats", "lemma": "Lemmas"}


@contextlib.contextmanager
def without_allennlps_bars() -> Iterator[None]:
    original = Tqdm.tqdm
    Tqdm.tqdm = staticmethod(functools.partial(original, disable=True))
    try:
        yield
    finally:
        Tqdm.tqdm = staticmethod(original)


@contextlib.contextmanager
def calm_terminal() -> Iterator[None]:
    """Around a training. AllenNLP copies its log to standard output as the run begins."""
    os.environ[CALM] = "1"
    try:
        with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
            with without_allennlps_bars():
                yield
    finally:
        del os.environ[CALM]


class _WarningLines(logging.Handler):
    """Writes above the progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        is_ours = record.name.startswith("at_allennlp") and record.levelno >= logging.WARNING
        if is_ours or record.levelno >= logging.ERROR:
            tqdm.write(f"{record.levelname}: {self.format(record)}", file=sys.stderr)


def calm_logging() -> None:
    """After AllenNLP has set up a run's logging: leave the terminal our warnings, and errors."""
    if not os.environ.get(CALM):
        return
    root = logging.getLogger()
    root.handlers = [each for each in root.handlers if isinstance(each, logging.FileHandler)]
    if is_global_primary():
        root.addHandler(_WarningLines())
    if is_distributed():  # This process is a worker, which `calm_terminal` does not reach.
        Tqdm.tqdm = staticmethod(functools.partial(Tqdm.tqdm, disable=True))


def say(line: str) -> None:
    """To the log, and to the terminal if that does not show the log."""
    logger.info("%s", line)
    if os.environ.get(CALM):
        tqdm.write(line, file=sys.stderr)


def show_progress(folder: Path, splits: Splits) -> list[TrainerCallback]:
    return [EpochLines(str(folder), splits)] if os.environ.get(CALM) else []


def main_scores(record: ModelRecord, metrics: Mapping[str, Any], prefix: str) -> str:
    """Each column's main score, from the metrics whose names begin with `prefix`."""
    scores = []
    for column in record.columns:
        key, name = ("f1", "F1") if column.scheme else ("accuracy", "accuracy")
        if prefix + _TREEBANK_NAMES.get(column.name, "?") in metrics and not column.scheme:
            key = name = _TREEBANK_NAMES[column.name]
        elif column.name != TAGS:
            key, name = f"{column.name}_{key}", f"{column.name} {name}"
        if prefix + key in metrics:
            scores.append(f"{name} {100 * metrics[prefix + key]:.2f}")
    return "  ".join(scores)


class EpochLines(TrainerCallback):
    """Writes to standard error. The bar is for terminals alone."""

    def __init__(self, serialization_dir: str, splits: Splits) -> None:
        super().__init__(serialization_dir)
        self._splits = splits
        self._bar = tqdm(disable=True)

    def on_start(self, trainer: GradientDescentTrainer, is_primary: bool = True, **_: Any) -> None:
        super().on_start(trainer, is_primary)
        if not is_primary:
            return
        self._record = ModelRecord.read(Path(self.serialization_dir)) or ModelRecord()
        self._epochs, self._first = trainer._num_epochs, trainer._start_after_epochs_completed
        train = self._splits["train"]
        say(
            f"Training on {len(train.sentences):,} sentences ({train.count_words():,} words), for "
            f"up to {self._epochs} epochs"
            + (f", after epoch {self._first}." if self._first else ".")
        )
        if self._record.left_out:
            say(f"The corpus has no {' or '.join(self._record.left_out)}, so that is left out.")
        try:
            steps = -(-len(trainer.data_loader) // trainer._num_gradient_accumulation_steps)
        except TypeError:  # A loader that streams has no length.
            steps = 0
        self._bar = tqdm(
            total=steps * (self._epochs - self._first) or None,
            disable=not sys.stderr.isatty(),
            leave=False,
            dynamic_ncols=True,
            smoothing=0.01,
            bar_format="{percentage:3.0f}% |{bar}| at most {remaining} left" if steps else None,
        )
        self._started = time.monotonic()

    def on_batch(self, *_: Any, is_training: bool = False, **__: Any) -> None:
        if is_training:
            self._bar.update()

    def on_epoch(
        self,
        trainer: GradientDescentTrainer,
        metrics: dict[str, Any],
        epoch: int,
        is_primary: bool = True,
        **_: Any,
    ) -> None:
        if not is_primary:
            return
        done, elapsed = epoch + 1, time.monotonic() - self._started
        left = elapsed / (done - self._first) * (self._epochs - done)
        parts = [
            f"Epoch {done:{len(str(self._epochs))}}/{self._epochs}",
            f"loss {metrics['training_loss']:7.3f}",
            f"dev {main_scores(self._record, metrics, 'validation_')}",
            "best" if metrics["best_epoch"] == epoch else "    ",
            f"{tqdm.format_interval(left)} left" if done < self._epochs else "",
        ]
        say("  ".join(parts).rstrip())

    def on_end(self, *_: Any, **__: Any) -> None:
        self._bar.close()
