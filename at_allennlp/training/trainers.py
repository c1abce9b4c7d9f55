"""A run's loaders and trainer, with the settings that follow from its data."""

import copy
import logging
import math
from dataclasses import dataclass
from typing import Any

from allennlp.common import FromParams, Lazy
from allennlp.common.util import is_distributed
from allennlp.data import DataLoader, Vocabulary
from allennlp.models import Model
from allennlp.modules import Embedding
from allennlp.training import Trainer
from allennlp.training.optimizers import DenseSparseAdam

from at_allennlp.data.readers import TaggedTextReader
from at_allennlp.formats.tagged_text import TaggedText
from at_allennlp.models.sequence_tagger import SequenceTagger
from at_allennlp.sentence import TAGS
from at_allennlp.training.splits import Splits

logger = logging.getLogger(__name__)

_SHARE_TO_GO_ON = 1 / 3  # of the epochs that a new model would get


@dataclass
class EpochBudget(FromParams):
    """Enough epochs to read `words` training words in all, within limits."""

    words: int
    fewest: int
    most: int

    def epochs(self, text: TaggedText, goes_on: bool = False) -> int:
        """A model that `goes_on` from an earlier one needs fewer."""
        return math.ceil(self.epochs_for(text.count_words()) * (_SHARE_TO_GO_ON if goes_on else 1))

    def epochs_for(self, training_words: float) -> int:
        return min(max(round(self.words / training_words), self.fewest), self.most)


def build_loaders(
    splits: Splits,
    training: tuple[Lazy[DataLoader], TaggedTextReader],
    scoring: tuple[Lazy[DataLoader], TaggedTextReader],
    vocab: Vocabulary,
) -> dict[str, DataLoader]:
    loaders = {}
    for name, text in splits.items():
        recipe, reader = training if name == "train" else scoring
        if name == "test":  # Only the primary worker tests, so it reads every test sentence.
            reader = copy.copy(reader)
            reader._set_distributed_info(None)
        loaders[name] = recipe.construct(reader=reader, data_path=text)
        loaders[name].index_with(vocab)
    return loaders


def main_metrics(validation: TaggedText) -> list[str]:
    """What chooses the best epoch: the sum over columns of F1 for spans, and else of accuracy."""
    metrics = []
    for column in validation.columns:
        prefix = "" if column.name == TAGS else f"{column.name}_"
        if validation.values(column.name):
            metrics.append(f"+{prefix}{'f1' if column.scheme else 'accuracy'}")
    return metrics


def build_trainer(
    recipe: Lazy[Trainer],
    defaults: dict[str, Any],
    model: Model,
    loaders: dict[str, DataLoader],
    **extras: Any,
) -> Trainer:
    """`defaults` hold where the config is silent."""
    trainer = recipe.construct(
        model=model,
        data_loader=loaders["train"],
        validation_data_loader=loaders["validation"],
        **extras,
        **{name: value for name, value in defaults.items() if name not in recipe._params},
    )
    _keep_sparse_gradients_only_if_usable(model, trainer)
    return trainer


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
