"""How a run learns from its plain text."""

from typing import Optional

from allennlp.common import Lazy
from allennlp.common.checks import ConfigurationError
from allennlp.training import GradientDescentTrainer, Trainer

from at_allennlp.adversarial.callback import AdversarialCallback
from at_allennlp.adversarial.perturbations import Perturbation
from at_allennlp.adversarial.self_training import SelfTraining
from at_allennlp.data.plain_text import PlainText
from at_allennlp.training.distillation import Distillation, Teacher


def adversary_needs_no_labels(trainer: Lazy[Trainer]) -> bool:
    """One with a loss of its own, such as `virtual`, takes plain sentences among the others."""
    for callback in trainer._params.as_dict(quiet=True).get("callbacks") or []:
        chosen = callback.get("perturbation") if isinstance(callback, dict) else None
        if name := chosen.get("type") if isinstance(chosen, dict) else chosen:
            kind, _ = Perturbation.resolve_class_name(name)
            return kind.loss is not Perturbation.loss
    return False


def add_self_training(
    trainer: Trainer, text: PlainText, ratio: float, teacher: Optional[Teacher] = None
) -> None:
    """A baseline gets it too, with no edits and no perturbation."""
    if not isinstance(trainer, GradientDescentTrainer):
        raise ConfigurationError("unlabeled_data_path needs the trainer gradient_descent.")
    callback = next((c for c in trainer._callbacks if isinstance(c, AdversarialCallback)), None)
    if callback is None:
        callback = AdversarialCallback(trainer._serialization_dir, gamma=1)
        trainer._callbacks.insert(0, callback)
    if teacher is None:
        callback.self_training = SelfTraining(text, ratio, trainer)
    else:
        callback.self_training = Distillation(text, ratio, trainer, teacher)
