"""What `allennlp train` does for a config whose type is "tagging"."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any, Optional

import torch
from allennlp.commands.train import TrainModel
from allennlp.common import Lazy, Params
from allennlp.common.checks import ConfigurationError
from allennlp.common.util import is_distributed, is_global_primary
from allennlp.data import DataLoader, DatasetReader, Vocabulary
from allennlp.models import Model
from allennlp.nn.parallel import DdpAccelerator
from allennlp.training import GradientDescentTrainer, Trainer

from at_allennlp.data.corpora import Corpus, CorpusFiles
from at_allennlp.data.corpora.corpus import existing_paths
from at_allennlp.data.corpora.ud import CURRENT_RELEASE
from at_allennlp.data.corpus_size import sized
from at_allennlp.data.plain_text import PlainText
from at_allennlp.data.readers import TaggedTextReader
from at_allennlp.decoding.record import EXPORT
from at_allennlp.export.writing import export_run
from at_allennlp.files import read_json, writing_under
from at_allennlp.models.archives import write_archive
from at_allennlp.models.sequence_tagger import SequenceTagger
from at_allennlp.models.threads import best_threading
from at_allennlp.modules.run_files import store_splitter
from at_allennlp.runtime.splitter import Splitter
from at_allennlp.signals import is_interruption, signals_held
from at_allennlp.training.building import INITIAL_WORD_TABLE, build_model
from at_allennlp.training.callbacks import ExactRecovery, SafePoints
from at_allennlp.training.continuing import EarlierModel
from at_allennlp.training.distillation import Teacher, count_taught_words
from at_allennlp.training.progress import calm_logging, show_progress
from at_allennlp.training.settings import check_config, refusals_explained
from at_allennlp.training.splits import (
    FROM_CORPUS,
    Fold,
    choose_files,
    read_splits,
    record_splits,
    with_unlabeled,
)
from at_allennlp.training.splitter.storing import train_splitter
from at_allennlp.training.trainers import EpochBudget, build_loaders, build_trainer, main_metrics
from at_allennlp.training.unlabeled import add_self_training, adversary_needs_no_labels
from at_allennlp.training.word_lists import store_word_lists

__all__ = ["INITIAL_WORD_TABLE", "EpochBudget", "TrainTagger"]

logger = logging.getLogger(__name__)

# Written with |, which AllenNLP passes on as it is.
Paths = str | list[str] | None

_USUAL_EPOCHS = 20  # for the splitter, beside a trainer that counts none
_WRITING_REMEDY = "Make room there, and add `--recover` to go on; or give -s another folder."


@TrainModel.register("tagging", constructor="from_partial_objects")
class TrainTagger(TrainModel):
    """AllenNLP's training run, with corpora found in Python and a vocabulary from training alone.

    docs/training.md describes the settings.
    """

    _reader: Optional[TaggedTextReader] = None  # the one that a loaded model will have

    @classmethod
    def from_params(cls, params: Params, *arguments: Any, **extras: Any) -> "TrainTagger":
        calm_logging()
        folder = Path(extras["serialization_dir"])
        # By now AllenNLP has taken some keys out of `params`, and left the whole in the folder.
        check_config({"type": "tagging", **(read_json(folder / "config.json") or params.params)})
        with writing_under(folder, _WRITING_REMEDY), refusals_explained():
            return super().from_params(params, *arguments, **extras)

    @classmethod
    def from_partial_objects(
        cls,
        serialization_dir: str,
        local_rank: int,
        dataset_reader: DatasetReader,
        model: Lazy[Model],
        data_loader: Lazy[DataLoader],
        trainer: Lazy[Trainer],
        corpus: Optional[Corpus] = None,
        train_data_path: Paths = None,
        validation_data_path: Paths = FROM_CORPUS,
        test_data_path: Paths = FROM_CORPUS,
        unlabeled_data_path: Paths = None,
        unlabeled_ratio: float = 3.0,
        train_share: float = 1.0,
        fold: Optional[Fold] = None,
        split_seed: int = 13,
        epoch_budget: Optional[Lazy[EpochBudget]] = None,
        vocabulary: Lazy[Vocabulary] = Lazy(Vocabulary),  # noqa: B008
        validation_dataset_reader: Optional[DatasetReader] = None,
        validation_data_loader: Optional[Lazy[DataLoader]] = None,
        evaluate_on_test: bool = False,
        ddp_accelerator: Optional[DdpAccelerator] = None,
        unlabeled_format: Optional[str] = None,
        start_from: Optional[str] = None,
        word_list_path: Paths = None,
        splitter: Optional[bool] = None,
        teacher: Optional[str] = None,
    ) -> "TrainTagger":
        folder = Path(serialization_dir)
        reader = _own_reader(dataset_reader)
        other_reader = _own_reader(validation_dataset_reader or reader)
        if teacher and not unlabeled_data_path:
            raise ConfigurationError("A teacher needs text to tag. Set unlabeled_data_path too.")
        tutor = Teacher(Path(teacher).expanduser()) if teacher else None
        locate = corpus.locate if corpus else None
        files = choose_files(locate, train_data_path, validation_data_path, test_data_path)
        earlier = EarlierModel(Path(start_from).expanduser()) if start_from else None
        is_known = earlier.may_know if earlier else None
        splits = read_splits(files, reader, other_reader, fold, train_share, split_seed, is_known)
        if is_global_primary():
            (folder / EXPORT).unlink(missing_ok=True)  # A resumed run outdates it.
            _warn_of_release(files)
            held_out = asdict(fold) if fold else None
            passages = bool(model._params.get("context", None))
            record_splits(folder, files, splits, passages, train_share=train_share, fold=held_out)

        if word_lists := existing_paths("word_list_path", word_list_path):
            store_word_lists(word_lists, reader.encoding, splits["train"], folder)

        text = taught_words = None
        if unlabeled_data_path:
            text = PlainText(unlabeled_data_path, unlabeled_format, reader, split_seed)
        if text and teacher and unlabeled_ratio:
            taught_words = count_taught_words(text, unlabeled_ratio * splits["train"].count_words())
        network, record = build_model(
            model,
            vocabulary,
            reader,
            files,
            splits,
            folder,
            local_rank,
            ddp_accelerator,
            earlier,
            taught_words,
        )
        if word_lists and not isinstance(network, SequenceTagger):
            raise ConfigurationError("word_list_path needs the model sequence_tagger.")
        if splitter and not isinstance(network, SequenceTagger):
            raise ConfigurationError("splitter needs the model sequence_tagger.")
        plain_text = None
        if text:
            if not teacher and adversary_needs_no_labels(sized(trainer, record.size)):
                splits["train"] = with_unlabeled(splits["train"], text, unlabeled_ratio, split_seed)
            elif unlabeled_ratio:
                plain_text = text
        if isinstance(network, SequenceTagger):
            network.keep_states([each.words for part in splits.values() for each in part.sentences])

        training = sized(data_loader, record.size), reader
        scoring = sized(validation_data_loader or data_loader, record.size), other_reader
        loaders = build_loaders(splits, training, scoring, network.vocab)
        defaults: dict[str, Any] = {"validation_metric": main_metrics(splits["validation"])}
        if epoch_budget is not None:
            budget = sized(epoch_budget, record.size).construct()
            defaults["num_epochs"] = budget.epochs(splits["train"], goes_on=earlier is not None)
        runner = build_trainer(
            sized(trainer, record.size),
            defaults,
            network,
            loaders,
            serialization_dir=serialization_dir,
            local_rank=local_rank,
            ddp_accelerator=ddp_accelerator,
        )

        inherited = earlier.splitter if earlier else None
        if splitter:
            epochs = getattr(runner, "_num_epochs", _USUAL_EPOCHS)
            network.splitter = train_splitter(files, splits, reader, epochs, folder, inherited)
        elif splitter is None and inherited:
            network.splitter = store_splitter(folder, inherited)
        if plain_text is not None:
            if members := getattr(network, "splitter", None):
                plain_text.splitter = Splitter(members)
            add_self_training(runner, plain_text, unlabeled_ratio, tutor)
        if isinstance(runner, GradientDescentTrainer):
            runner._callbacks += [ExactRecovery(serialization_dir), *show_progress(folder, splits)]
        run = cls(serialization_dir, network, runner, loaders.get("test"), evaluate_on_test)
        run._reader = other_reader
        return run

    def run(self) -> dict[str, Any]:
        with (
            writing_under(Path(self.serialization_dir), _WRITING_REMEDY),
            best_threading(self.model),
            signals_held() as deliver_signals,
        ):
            if isinstance(self.trainer, GradientDescentTrainer):
                self.trainer._callbacks.append(SafePoints(self.serialization_dir, deliver_signals))
            metrics = super().run()
        if is_distributed():
            # Only the primary worker goes on to test, where metrics would wait for the others.
            # NCCL needs every worker to leave the group, and to do so together.
            torch.distributed.barrier()
            torch.distributed.destroy_process_group()
        return metrics

    def finish(self, metrics: dict[str, Any]) -> None:
        folder = Path(self.serialization_dir)
        try:
            with writing_under(folder, _WRITING_REMEDY), signals_held():
                super().finish(metrics)
                if self._reader is not None:
                    export_run(self.model, self._reader, folder)
        except BaseException as error:
            if is_interruption(error):  # AllenNLP archives only if training itself is stopped.
                config = read_json(folder / "config.json") or {}
                write_archive(folder, include_in_archive=config.get("include_in_archive"))
            raise


def _own_reader(reader: DatasetReader) -> TaggedTextReader:
    if not isinstance(reader, TaggedTextReader):
        raise ConfigurationError(
            f'A config of type "tagging" cannot use {type(reader).__name__}. '
            "Its readers are conllu_tags, column_tags and ptb_tags."
        )
    return reader


def _warn_of_release(files: CorpusFiles) -> None:
    if (files.release or "").startswith("1."):
        logger.warning(
            "This is UD %s. The model will write version 1's tags, such as CONJ for CCONJ and VERB "
            "for the copula, and so lose accuracy on UD 2 text. For a current release, add "
            """-o '{"corpus.release": "%s"}', with UD_DIR unset.""",
            files.release,
            CURRENT_RELEASE,
        )
    if files.release is not None and not files.test:
        logger.warning(
            "This treebank has no test file in UD %s (release 2.0 withheld them all), so there "
            "will be no test score. Set test_data_path, or choose another corpus.release.",
            files.release,
        )
