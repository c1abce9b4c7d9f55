"""Measure our tagger, or the stock one, through AllenNLP's trainer."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import Any

# Imported before AllenNLP, the package loads no plugin, so stock does not pay for its memory.
from at_allennlp.startup import prevent_nltk_download

prevent_nltk_download()  # NLTK reads its folders as AllenNLP imports it.

# ruff: noqa: E402
from allennlp.commands.train import TrainModel
from allennlp.common import Params
from allennlp.common.util import import_module_and_submodules, prepare_environment
from allennlp.data import Token
from allennlp.models.archival import archive_model, load_archive
from allennlp.training import GradientDescentTrainer
from measuring import (
    Job,
    data_paths,
    peak_megabytes,
    second_core_gain,
    seconds_of,
    tag_file_with,
    tagging_figures,
    use_best_threads,
)

CONFIGS = Path(__file__).resolve().parents[2] / "training_configs"
OURS = {"baseline": "paper/ud_baseline", "adversarial": "paper/ud_at", "default": "ud_fr_at"}
TRIAL_BATCHES = 20


def stock_config(job: Job) -> Params:
    """The paper's sizes and optimiser on AllenNLP's parts alone, with batches sorted by length."""
    config = Params.from_file(CONFIGS / "ud_crf_tagger_at.jsonnet").as_dict(quiet=True)
    job.write_columns("train", path := job.scratch / "train.txt", " ", "\n")
    reader = {"type": "sequence_tagging", "word_tag_delimiter": "\t", "token_delimiter": " "}
    sampler = {"type": "bucket", "batch_size": 10, "sorting_keys": ["tokens"]}
    return Params(
        {
            "dataset_reader": {
                **reader,
                "token_indexers": config["dataset_reader"]["token_indexers"],
            },
            "train_data_path": str(path),
            "data_loader": {"batch_sampler": sampler},
            "model": config["model"],
            "trainer": {
                "optimizer": {"type": "sgd", "lr": 0.01, "momentum": 0.9},
                "grad_norm": 5.0,
                "cuda_device": -1,
                "run_confidence_checks": False,
            },
        }
    )


def our_config(job: Job) -> Params:
    import at_allennlp.plugin  # noqa: F401

    return Params.from_file(CONFIGS / f"{OURS[job.system]}.jsonnet", data_paths(job.scratch))


def threading_of(run: TrainModel) -> AbstractContextManager[None]:
    if type(run) is TrainModel:  # stock, which must not import our model
        return nullcontext()
    from at_allennlp.models.sequence_tagger import best_threading

    return best_threading(run.model)


class TrialLoader:
    """The same few batches each time. Their edits are new, as they are in every epoch."""

    def __init__(self, loader: Any) -> None:
        self.iter_instances, self._loader = loader.iter_instances, loader

    def __len__(self) -> int:
        return TRIAL_BATCHES

    def __iter__(self) -> Iterator[Any]:
        later = random.getstate()
        random.seed(0)
        batches = islice(self._loader, TRIAL_BATCHES)
        first = next(batches)  # The loader shuffles now, and makes the others when they are wanted.
        random.setstate(later)
        return chain([first], batches)


def trial(run: TrainModel) -> float:
    """A short epoch, through the trainer's own loop."""
    trainer, loader = run.trainer, run.trainer.data_loader
    trainer.data_loader, checkpointer = TrialLoader(loader), trainer._checkpointer
    for callback in trainer._callbacks:
        callback.on_start(trainer)
    trainer._checkpointer, trainer._deliver_signals = None, lambda: None
    with threading_of(run):
        seconds = seconds_of(lambda: GradientDescentTrainer._train_epoch(trainer, 0))
    for callback in trainer._callbacks:
        callback.on_end(trainer)
    trainer.data_loader, trainer._checkpointer = loader, checkpointer
    return seconds


def load_stock(job: Job, archive_path: str) -> Callable[[], Any]:
    archive = load_archive(archive_path)
    model, reader = archive.model.eval(), archive.dataset_reader

    def tag(batch: list[list[str]]) -> list[list[str]]:
        instances = [reader.text_to_instance(list(map(Token, words))) for words in batch]
        for instance in instances:
            reader.apply_token_indexers(instance)
        return [output["tags"] for output in model.forward_on_instances(instances)]

    return lambda: tag_file_with(job, tag)


def load_ours(job: Job, archive_path: str) -> Callable[[], Any]:
    from at_allennlp import Tagger
    from at_allennlp.commands.file_tagging import tag_file

    tagger = Tagger.load(archive_path)
    return lambda: tag_file(tagger, job.scratch / "unseen.conllu", job.scratch / "tagged.conllu")


def main(job: Job) -> None:
    # `allennlp train` imports this for every model, so it is in everyone's memory and start-up.
    import_module_and_submodules("allennlp_models")
    folder = job.scratch / job.system
    folder.mkdir()
    config = stock_config(job) if job.system == "stock" else our_config(job)
    config["trainer"]["num_epochs"] = job.epochs
    config.to_file(folder / "config.json")
    extras = config.pop("include_in_archive", None)
    prepare_environment(config)
    run = TrainModel.from_params(config, serialization_dir=str(folder), local_rank=0)
    run.trainer._validation_data_loader = None
    startup = time.time() - job.launched
    first_trial = trial(run)
    startup += max(0, first_trial - trial(run))  # compiling, or loading what is compiled

    gain = second_core_gain(lambda: trial(run))
    threads = use_best_threads(lambda: trial(run))
    epoch_seconds, peak = seconds_of(run.run) / job.epochs, peak_megabytes()
    archive = archive_model(folder, include_in_archive=extras)
    load = load_stock if job.system == "stock" else load_ours
    job.report(
        startup_seconds=startup,
        training_threads=threads,
        second_core_gain=gain,
        epoch_seconds=epoch_seconds,
        peak_training_megabytes=peak,
        **tagging_figures(lambda: load(job, archive)),
    )


if __name__ == "__main__":
    main(Job.from_arguments())
