"""What a run shows: its data, a bar with the time left, a line an epoch, and the scores."""

import logging
import os
import shlex
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import (
    AbstractContextManager,
    contextmanager,
    nullcontext,
    redirect_stderr,
    redirect_stdout,
)
from pathlib import Path
from typing import Any

from allennlp.common.util import is_global_primary
from allennlp.models import Model
from allennlp.training import GradientDescentTrainer, TrainerCallback
from tqdm import tqdm

from at_allennlp.decoding.record import ARCHIVE, EXPORT, ModelRecord
from at_allennlp.evaluation.tagger_scores import Estimate, estimates, main_score_of, score
from at_allennlp.files import read_json, write_json
from at_allennlp.formats.terminal import printable
from at_allennlp.models.network import TorchNetwork, is_tagger
from at_allennlp.training.inputs import TEACHERS_LABELS, RunInputs

# A calm terminal shows all that this logger is given.
logger = logging.getLogger(__name__)
logger.setLevel(logging.INFO)

# It is in the environment so that distributed workers see it too.
_CALM = "AT_ALLENNLP_CALM"
_ESTIMATES = "estimates.json"
_TITLES = {"validation": "Dev", "test": "Test"}
_WIDE_INTERVAL = 0.05


@contextmanager
def calm_terminal() -> Iterator[None]:
    """Around a training. AllenNLP copies its log to standard output as the run begins."""
    os.environ[_CALM] = "1"
    try:
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
            yield
    finally:
        del os.environ[_CALM]


@contextmanager
def without_allennlps_bars() -> Iterator[None]:
    """They have no switch, and write to whatever `sys.stderr` is. Warnings go to the log."""
    logging.captureWarnings(True)
    try:
        with open(os.devnull, "w") as nowhere, redirect_stderr(nowhere):
            yield
    finally:
        logging.captureWarnings(False)


def calmly() -> AbstractContextManager[None]:
    """Around a step of a run in which AllenNLP would show bars."""
    return without_allennlps_bars() if _CALM in os.environ else nullcontext()


class _TerminalLines(logging.StreamHandler):
    """Writes our progress, our warnings and all errors, above the bar."""

    def emit(self, record: logging.LogRecord) -> None:
        least = logging.WARNING if record.name.startswith("at_allennlp") else logging.ERROR
        if record.levelno >= least:
            tqdm.write(f"{record.levelname}: {self.format(record)}", file=self.stream)
        elif record.name == logger.name:
            tqdm.write(self.format(record), file=self.stream)


def calm_logging() -> None:
    """After AllenNLP has set up a run's logging: take that log off the terminal."""
    if _CALM not in os.environ:
        return
    root = logging.getLogger()
    root.handlers = [each for each in root.handlers if isinstance(each, logging.FileHandler)]
    if is_global_primary():
        root.addHandler(_TerminalLines())


def say(line: str) -> None:
    """To the log, and to a calm terminal."""
    logger.info("%s", line)


def describe_inputs(inputs: RunInputs, folder: Path, epochs: int) -> None:
    def describe(split: str) -> str:
        text, files = inputs.splits[split], getattr(inputs.files, split)
        source = "held out"
        if files and not (split == "test" and inputs.fold):
            source = f"of {printable(str(files[0]))}" + (" and others" if files[1:] else "")
        return f"{len(text.sentences):,} sentences ({text.count_words():,} words) {source}"

    logger.info("Training on %s, for up to %d epochs.", describe("train"), epochs)
    for split in filter(inputs.splits.get, _TITLES):
        logger.info("%s set: %s.", _TITLES[split], describe(split))
    if left_out := _record_in(folder).left_out:
        logger.info("The corpus has no %s, so that is left out.", " or ".join(left_out))


def record_estimates(model: Model, inputs: RunInputs, splits: list[str], folder: Path) -> None:
    """Score the finished model sentence by sentence, to say how sure its scores are."""
    if not is_tagger(model, inputs.scoring_reader):
        return
    network = TorchNetwork(model, inputs.scoring_reader)
    found = {}
    for split in filter(inputs.splits.get, splits):
        text = inputs.splits[split]
        found[split] = [each._asdict() for each in estimates(text, score(network, text))]
    write_json(folder / _ESTIMATES, found)
    if _CALM not in os.environ:
        logger.info("The scores, with 95%% intervals:\n%s", _aligned(_score_rows(folder)))


def summary(folder: Path) -> str:
    """A finished run's scores and files."""
    archive = str(folder / ARCHIVE)
    export = str(folder / EXPORT) if (folder / EXPORT).exists() else ""
    files = [("Log", str(folder / "out.log")), ("Model", archive), ("Export", export)]
    command = f"at-allennlp tag {shlex.quote(export or archive)} FILE"
    scores = _score_rows(folder)
    sources = (read_json(folder / "data.json") or {}).get("files", {})
    if (folder / TEACHERS_LABELS).exists() and not sources.get("validation"):
        scores.append(("Note", "The dev score is agreement with the teacher, and not accuracy."))
    return _aligned([*scores, *files, ("To tag", command)])


def _score_rows(folder: Path) -> list[tuple[str, str]]:
    metrics = read_json(folder / "metrics.json") or {}
    rows, widest = [], 0.0
    for split, listed in (read_json(folder / _ESTIMATES) or {}).items():
        scores = [Estimate(**each) for each in listed]
        rows += [(_TITLES[split], str(each)) for each in scores]
        widest = max((each.high - each.low for each in scores), default=0.0)  # of the last split
    if not rows:  # A model that only AllenNLP can run.
        for title, prefix in (("Dev", "best_validation_"), ("Test", "test_")):
            rows.append((title, _main_scores(_record_in(folder), metrics, prefix)))
    best, last = metrics.get("best_epoch", 0) + 1, metrics.get("epoch", -1) + 1
    trend = "; still improving, so more epochs may help" if best == last else ""
    rows.append(("Best", f"epoch {best}{trend}"))
    if widest > _WIDE_INTERVAL:
        advice = "so few sentences give a rough score; `at-allennlp study --data FILE` tests on all"
        rows.append(("Note", advice))
    return rows


def _aligned(rows: list[tuple[str, str]]) -> str:
    return "\n".join(f"{name + ':':<8}{value}" for name, value in rows if value)


def _record_in(folder: Path) -> ModelRecord:
    return ModelRecord.read(folder) or ModelRecord()


def _main_scores(record: ModelRecord, metrics: Mapping[str, Any], prefix: str) -> str:
    """Each column's main score, from the metrics whose names begin with `prefix`."""
    scores = {name: metrics.get(prefix + key) for name, key in map(main_score_of, record.columns)}
    return "  ".join(f"{name} {100 * own:.2f}" for name, own in scores.items() if own is not None)


class EpochLines(TrainerCallback):
    """Logs a line for each epoch. A calm terminal also gets a bar."""

    def __init__(self, serialization_dir: str) -> None:
        super().__init__(serialization_dir)
        self._record, self._terminal = _record_in(Path(serialization_dir)), sys.stderr

    def on_start(self, trainer: GradientDescentTrainer, is_primary: bool = True, **_: Any) -> None:
        self._epochs, self._first = trainer._num_epochs, trainer._start_after_epochs_completed
        if self._first:
            logger.info("Going on after epoch %d.", self._first)
        try:
            steps = -(-len(trainer.data_loader) // trainer._num_gradient_accumulation_steps)
        except TypeError:  # A loader that streams has no length.
            steps = 0
        self._bar = tqdm(
            total=steps * (self._epochs - self._first) or None,
            file=self._terminal,
            disable=not (is_primary and _CALM in os.environ and self._terminal.isatty()),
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
        **_: Any,
    ) -> None:
        done, elapsed = epoch + 1, time.monotonic() - self._started
        left = elapsed / (done - self._first) * (self._epochs - done)
        parts = [
            f"Epoch {done:{len(str(self._epochs))}}/{self._epochs}",
            f"loss {metrics['training_loss']:7.3f}",
            f"dev {_main_scores(self._record, metrics, 'validation_')}",
            "best" if metrics.get("best_epoch") == epoch else "    ",
            f"{tqdm.format_interval(left)} left" if done < self._epochs else "",
        ]
        logger.info("%s", "  ".join(parts).rstrip())

    def on_end(self, *_: Any, **__: Any) -> None:
        self._bar.close()
