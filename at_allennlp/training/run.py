"""What `allennlp train` does for a config whose type is "tagging"."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any, Optional

import torch
from allennlp.commands import train
from allennlp.commands.train import TrainModel
from allennlp.common import Lazy, Params
from allennlp.common.checks import ConfigurationError
from allennlp.common.util import is_distributed, is_global_primary
from allennlp.data import DataLoader, Vocabulary
from allennlp.models import Model
from allennlp.nn.parallel import DdpAccelerator
from allennlp.training import Trainer

from at_allennlp.data.corpora import existing_paths
from at_allennlp.data.corpus_size import sized
from at_allennlp.export.writing import export_run
from at_allennlp.files import read_json, writing_under
from at_allennlp.models.archives import write_archive
from at_allennlp.models.sequence_tagger import SequenceTagger
from at_allennlp.signals import is_interruption, signals_held
from at_allennlp.training import progress
from at_allennlp.training.building import build_loaders, build_model
from at_allennlp.training.distillation import (
    learn_from_plain_text,
    with_plain_sentences,
    with_teachers_labels,
)
from at_allennlp.training.inputs import RunInputs
from at_allennlp.training.settings import check_config, refusals_explained
from at_allennlp.training.splitter import splitter_for
from at_allennlp.training.trainer import EpochBudget, build_trainer, main_metrics
from at_allennlp.training.word_lists import store_word_lists

_USUAL_EPOCHS = 20  # for the splitter, beside a trainer that counts none
_WRITING_REMEDY = "Make room there, and add `--recover` to go on; or give -s another folder."


def train_tagger(config: dict[str, Any], folder: Path, calm: bool = True, **options: Any) -> str:
    """Run AllenNLP's `train_model` with those `options`, and return a summary for the user."""
    with progress.calm_terminal() if calm else nullcontext():
        train.train_model(Params(config), str(folder), **options)
    if options.get("dry_run"):
        return "This was a dry run, so nothing was trained."
    return progress.summary(folder)


@TrainModel.register("tagging", constructor="from_partial_objects")
class TrainTagger(TrainModel):
    """AllenNLP's training run, with corpora found in Python and a vocabulary from training alone.

    Its keys are those of `from_partial_objects` and of `RunInputs`; see docs/training.md.
    """

    inputs: RunInputs

    @classmethod
    def from_params(cls, params: Params, *arguments: Any, **extras: Any) -> "TrainTagger":
        progress.calm_logging()
        folder = Path(extras["serialization_dir"])
        # By now AllenNLP has taken some keys out of `params`, and left the whole in the folder.
        check_config({"type": "tagging", **(read_json(folder / "config.json") or params.params)})
        with writing_under(folder, _WRITING_REMEDY), refusals_explained():
            inputs = RunInputs.take_from(params, serialization_dir=str(folder))
            inputs = with_teachers_labels(inputs, folder)
            return super().from_params(params, *arguments, run_inputs=inputs, **extras)

    @classmethod
    def from_partial_objects(
        cls,
        serialization_dir: str,
        local_rank: int,
        run_inputs: RunInputs,
        model: Lazy[Model],
        data_loader: Lazy[DataLoader],
        trainer: Lazy[Trainer],
        vocabulary: Lazy[Vocabulary] = Lazy(Vocabulary),  # noqa: B008
        validation_data_loader: Optional[Lazy[DataLoader]] = None,
        epoch_budget: Optional[Lazy[EpochBudget]] = None,
        splitter: Optional[bool] = None,
        evaluate_on_test: bool = False,
        ddp_accelerator: Optional[DdpAccelerator] = None,
    ) -> "TrainTagger":
        folder, inputs = Path(serialization_dir), run_inputs
        worker: dict[str, Any] = {"local_rank": local_rank, "ddp_accelerator": ddp_accelerator}
        if is_global_primary():
            inputs.record_in(folder, with_passages=bool(model._params.get("context", None)))
        lists = existing_paths("word_list_path", inputs.word_list_path)
        store_word_lists(lists, inputs.reader.encoding, inputs.splits["train"], folder)
        network, size = build_model(model, vocabulary, inputs, folder, **worker)

        trainer = sized(trainer, size)
        splits = with_plain_sentences(inputs, trainer)
        recipes = sized(data_loader, size), sized(validation_data_loader or data_loader, size)
        loaders = build_loaders(splits, inputs, network, *recipes)
        defaults: dict[str, Any] = {"validation_metric": main_metrics(splits["validation"])}
        if epoch_budget is not None:
            budget = sized(epoch_budget, size).construct()
            defaults["num_epochs"] = budget.epochs(splits["train"], bool(inputs.earlier))
        runner = build_trainer(trainer, defaults, network, loaders, folder, **worker)

        epochs = getattr(runner, "_num_epochs", _USUAL_EPOCHS)
        progress.describe_inputs(inputs, folder, epochs)
        if isinstance(network, SequenceTagger):  # By now the trainer has moved it to its device.
            network.cache_states(
                [each.words for text in splits.values() for each in text.sentences]
            )
            network.splitter = splitter_for(inputs, splitter, epochs, folder)
        elif splitter:
            raise ConfigurationError("splitter needs the model sequence_tagger.")
        learn_from_plain_text(inputs, trainer, runner)
        run = cls(serialization_dir, network, runner, loaders.get("test"), evaluate_on_test)
        run.inputs = inputs
        return run

    def run(self) -> dict[str, Any]:
        with writing_under(Path(self.serialization_dir), _WRITING_REMEDY):
            metrics = super().run()
        if is_distributed():
            # Only the primary worker goes on to test, where metrics would wait for the others.
            # NCCL needs every worker to leave the group, and to do so together.
            torch.distributed.barrier()
            torch.distributed.destroy_process_group()
        return metrics

    def finish(self, metrics: dict[str, Any]) -> None:
        folder = Path(self.serialization_dir)
        scored = ["validation", "test"] if self.evaluate_on_test else ["validation"]
        try:
            with writing_under(folder, _WRITING_REMEDY), signals_held():
                with progress.calmly():
                    super().finish(metrics)
                progress.record_estimates(self.model, self.inputs, scored, folder)
                export_run(self.model, self.inputs.scoring_reader, folder)
        except BaseException as error:
            if is_interruption(error):  # AllenNLP archives only if training itself is stopped.
                config = read_json(folder / "config.json") or {}
                write_archive(folder, include_in_archive=config.get("include_in_archive"))
            raise
