"""What `allennlp train` does for a config whose type is "tagging"."""

import copy
import logging
import random
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Optional

import torch
from allennlp.commands.train import TrainModel
from allennlp.common import FromParams, Lazy, Params
from allennlp.common.checks import ConfigurationError
from allennlp.common.util import is_distributed, is_global_primary
from allennlp.data import DataLoader, DatasetReader, Vocabulary
from allennlp.models import Model
from allennlp.modules import Embedding
from allennlp.nn.parallel import DdpAccelerator
from allennlp.training import Trainer
from allennlp.training.optimizers import DenseSparseAdam

from at_allennlp.data.corpora import Corpus
from at_allennlp.data.corpus_size import choose_by_size, record_size
from at_allennlp.data.labels import EXTENSION, LABELS, labels_needed
from at_allennlp.data.readers import TaggedText, TaggedTextReader
from at_allennlp.formats.errors import InputError
from at_allennlp.formats.reading import read_sentences
from at_allennlp.formats.sentence import Sentence
from at_allennlp.models.archive_format import write_format
from at_allennlp.models.sequence_tagger import SequenceTagger, best_threading
from at_allennlp.training.splits import (
    FROM_CORPUS,
    Fold,
    Splits,
    choose_files,
    read_splits,
    record_splits,
)

logger = logging.getLogger(__name__)

INITIAL_WORD_TABLE = "initial_word_table.th"


@dataclass
class EpochBudget(FromParams):
    """Enough epochs to read `words` training words in all, within limits."""

    words: int
    fewest: int
    most: int

    def epochs(self, text: TaggedText) -> int:
        return min(max(round(self.words / _count_words(text)), self.fewest), self.most)


def _count_words(text: TaggedText) -> int:
    return sum(len(sentence.words) for sentence in text.sentences)


@TrainModel.register("tagging", constructor="from_partial_objects")
class TrainTagger(TrainModel):
    """AllenNLP's training run, with corpora found in Python and a vocabulary from training alone.

    docs/training.md describes the settings.
    """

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
        train_data_path: Any = None,
        validation_data_path: Any = FROM_CORPUS,
        test_data_path: Any = FROM_CORPUS,
        unlabeled_data_path: Optional[str] = None,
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
    ) -> "TrainTagger":
        folder = Path(serialization_dir)
        reader = _own_reader(dataset_reader)
        other_reader = _own_reader(validation_dataset_reader or reader)
        locate = corpus.locate if corpus else None
        files = choose_files(locate, train_data_path, validation_data_path, test_data_path)
        splits = read_splits(files, reader, other_reader, fold, train_share, split_seed)
        if is_global_primary():
            write_format(folder)
            record_splits(
                folder, files, splits, train_share=train_share, fold=fold and asdict(fold)
            )

        if is_distributed():
            # The launcher has swapped in a vocabulary that saw no corpus, or saw dev and test too.
            settings = Params.from_file(folder / "config.json").get("vocabulary", Params({}))
            vocabulary = Lazy(Vocabulary, settings)
        vocab = _build_vocabulary(vocabulary, reader, splits["train"])
        vocab.add_token_to_namespace(files.train[0].suffix.lower(), EXTENSION)
        record_size(vocab, _count_words(splits["train"]))
        for part in filter(None, (data_loader, trainer, epoch_budget)):
            choose_by_size(part._params, vocab)
        if model._params.get("type") != "sequence_tagger":
            _prepare_for_other_model(vocab, splits)
        network = model.construct(
            vocab=vocab, serialization_dir=serialization_dir, ddp_accelerator=ddp_accelerator
        )
        if local_rank == 0:
            vocab.save_to_files(str(folder / "vocabulary"))
            if isinstance(network, SequenceTagger) and network.word_embedding is not None:
                torch.save(network.word_embedding.weight.detach(), folder / INITIAL_WORD_TABLE)

        if unlabeled_data_path is not None:
            splits["train"] = _with_unlabeled(
                splits["train"], unlabeled_data_path, unlabeled_ratio, reader, split_seed
            )
        # Only the primary worker tests, so it reads every test sentence.
        test_reader = copy.copy(other_reader)
        test_reader._set_distributed_info(None)
        readers = {"train": reader, "validation": other_reader, "test": test_reader}
        loaders = {}
        for name, text in splits.items():
            recipe = data_loader if name == "train" else validation_data_loader or data_loader
            loaders[name] = recipe.construct(reader=readers[name], data_path=text)
            loaders[name].index_with(network.vocab)

        defaults: dict[str, Any] = {
            "validation_metric": "+f1" if splits["train"].scheme else "+accuracy"
        }
        if epoch_budget is not None:
            defaults["num_epochs"] = epoch_budget.construct().epochs(splits["train"])
        runner = trainer.construct(
            serialization_dir=serialization_dir,
            model=network,
            data_loader=loaders["train"],
            validation_data_loader=loaders["validation"],
            local_rank=local_rank,
            ddp_accelerator=ddp_accelerator,
            **{name: value for name, value in defaults.items() if name not in trainer._params},
        )
        _keep_sparse_gradients_only_if_usable(network, runner)
        return cls(serialization_dir, network, runner, loaders.get("test"), evaluate_on_test)

    def run(self) -> dict[str, Any]:
        with best_threading(self.model):
            return super().run()

    def finish(self, metrics: dict[str, Any]) -> None:
        if is_distributed():
            # The other workers have left, and metrics would wait for them for ever.
            torch.distributed.destroy_process_group()
        super().finish(metrics)


def _own_reader(reader: DatasetReader) -> TaggedTextReader:
    if not isinstance(reader, TaggedTextReader):
        raise ConfigurationError(
            f'A config of type "tagging" cannot use {type(reader).__name__}. '
            "Its readers are conllu_tags, column_tags and ptb_tags."
        )
    return reader


def _build_vocabulary(
    recipe: Lazy[Vocabulary], reader: TaggedTextReader, train: TaggedText
) -> Vocabulary:
    whole = copy.copy(reader)
    whole._set_distributed_info(None)
    vocab = recipe.construct(instances=whole.read(train))
    if not vocab._retained_counter:  # read from files; standardising still needs the frequencies
        vocab._retained_counter = defaultdict(lambda: defaultdict(int))
        for instance in whole.read(train):
            instance.count_vocab_items(vocab._retained_counter)
    return vocab


def _prepare_for_other_model(vocab: Vocabulary, splits: Splits) -> None:
    """AllenNLP's taggers need an id for every gold tag. One unseen in training is never learnt."""
    for name, text in splits.items():
        for sentence in text.sentences:
            if None in sentence.tags:
                raise InputError(
                    f"The {name} sentence at line {sentence.line} has an unknown tag (`_`), and "
                    "only the model sequence_tagger takes those. Tag the word, or use that model."
                )
            vocab.add_tokens_to_namespace(labels_needed(sentence.tags, text.scheme), LABELS)


def _with_unlabeled(
    train: TaggedText, path: str, ratio: float, reader: TaggedTextReader, seed: int
) -> TaggedText:
    found = read_sentences(path, encoding=reader.encoding, language=reader.language, tagged=False)
    texts = [sentence.words for sentence in found if sentence.words]
    if not texts:
        raise InputError(f"{path} has no sentence. Check unlabeled_data_path.")
    count = min(len(texts), round(ratio * len(train.sentences)))
    logger.info("Mixing in %d of the %d unlabelled sentences of %s.", count, len(texts), path)
    chosen = random.Random(seed).sample(texts, count)
    return replace(
        train, sentences=train.sentences + [Sentence(w, [None] * len(w)) for w in chosen]
    )


def _keep_sparse_gradients_only_if_usable(model: Model, trainer: Any) -> None:
    """So that one override can change the optimiser, clip gradients or add workers."""
    if (
        isinstance(getattr(trainer, "optimizer", None), DenseSparseAdam)
        and trainer._grad_norm is False
        and trainer._grad_clipping is None
        and not is_distributed()
        and model._regularizer is None
    ):
        return
    for name, module in model.named_modules():
        if isinstance(module, Embedding) and module.sparse and isinstance(model, SequenceTagger):
            logger.info("%s gets dense gradients, as this trainer cannot use sparse ones.", name)
            module.sparse = False
