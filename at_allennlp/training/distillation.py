"""How a run learns from its plain text: as it tags that itself, or as a `teacher` does."""

import heapq
import json
import logging
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Optional

import torch
from allennlp.common import Lazy
from allennlp.common.checks import ConfigurationError
from allennlp.training import GradientDescentTrainer, Trainer
from more_itertools import constrained_batches

from at_allennlp.adversarial.callback import AdversarialCallback
from at_allennlp.adversarial.editor import Editor
from at_allennlp.adversarial.edits import Draft
from at_allennlp.adversarial.perturbations import Perturbation
from at_allennlp.adversarial.self_training import SelfTraining
from at_allennlp.data.plain_text import PlainText
from at_allennlp.decoding.labels import Tags, convert
from at_allennlp.errors import InputError
from at_allennlp.files import replacing
from at_allennlp.models.sequence_tagger import SequenceTagger
from at_allennlp.runtime.splitter import Splitter
from at_allennlp.sentence import Sentence
from at_allennlp.training.inputs import TEACHERS_LABELS, RunInputs
from at_allennlp.training.splits import Splits
from at_allennlp.training.teacher import Teacher

logger = logging.getLogger(__name__)

# The student's vocabulary comes from the plain text that its first epochs read, up to a limit.
_EPOCHS_COUNTED, _MOST_WORDS_COUNTED = 6, 500_000
_EDITED_SHARE = 0.3  # of the plain sentences. Editing them all hides cues that the teacher used.


def with_teachers_labels(inputs: RunInputs, folder: Path) -> RunInputs:
    """With no labelled file, the teacher's first column for the plain text stands for one."""
    teacher, text = inputs.teaching_model, inputs.plain_text
    if not (teacher and text and inputs.has_only_a_teacher):
        return inputs
    sentences = next(constrained_batches(text.shuffled(), _MOST_WORDS_COUNTED))
    teacher.prepare(sentences, _MOST_WORDS_COUNTED)
    with replacing(folder / TEACHERS_LABELS) as partial, partial.open("w") as file:
        for words, tags in zip(sentences, teacher.tags(sentences), strict=True):
            print(json.dumps({"tokens": words, "tags": tags[teacher.task.columns[0]]}), file=file)
    labelled = str(folder / TEACHERS_LABELS)
    return replace(inputs, train_data_path=labelled, teacher=None, unlabeled_data_path=None)


def with_plain_sentences(inputs: RunInputs, trainer: Lazy[Trainer]) -> Splits:
    """The splits. For an adversary that needs no labels, training has a sample of plain text."""
    if inputs.plain_text is None or not _mixes_text_in(inputs, trainer):
        return inputs.splits
    train, generator = inputs.splits["train"], random.Random(inputs.split_seed)
    count = round(inputs.unlabeled_ratio * len(train.sentences))
    sample = heapq.nsmallest(count, inputs.plain_text.once(), key=lambda _: generator.random())
    logger.info("Mixing in %d unlabelled sentences.", len(sample))
    sentences = list(train.sentences)
    for words in sample:
        unknown: list[Optional[str]] = [None] * len(words)
        sentences.append(Sentence(words, unknown, columns=dict.fromkeys(train.named, unknown)))
    return {**inputs.splits, "train": replace(train, sentences=sentences)}


def learn_from_plain_text(inputs: RunInputs, recipe: Lazy[Trainer], trainer: Trainer) -> None:
    """Unless it is mixed in. A baseline learns from it too, with no edits and no perturbation."""
    text, ratio = inputs.plain_text, inputs.unlabeled_ratio
    if text is None or not ratio or _mixes_text_in(inputs, recipe):
        return
    if members := getattr(trainer.model, "splitter", None):
        text.splitter = Splitter(members)
    add_self_training(trainer, text, ratio, inputs.teaching_model, inputs.forget_labels)


def add_self_training(
    trainer: Trainer,
    text: PlainText,
    ratio: float,
    teacher: Optional[Teacher] = None,
    forget_labels: bool = False,
) -> None:
    if not isinstance(trainer, GradientDescentTrainer):
        raise ConfigurationError("unlabeled_data_path needs the trainer gradient_descent.")
    callback = next((c for c in trainer._callbacks if isinstance(c, AdversarialCallback)), None)
    if callback is None:
        callback = AdversarialCallback(trainer._serialization_dir, gamma=1)
        trainer._callbacks.insert(0, callback)
    if teacher is None:
        callback.self_training = SelfTraining(text, ratio, trainer)
    else:
        callback.self_training = Distillation(text, ratio, trainer, teacher, forget_labels)


def count_taught_words(inputs: RunInputs) -> Counter[str]:
    """A teacher's tags are good enough to learn word by word, where the model's own are not."""
    if not (inputs.plain_text and inputs.teacher and inputs.unlabeled_ratio):
        return Counter()
    words = _EPOCHS_COUNTED * inputs.unlabeled_ratio * inputs.splits["train"].count_words()
    return inputs.plain_text.count_words(min(words, _MOST_WORDS_COUNTED))


def _mixes_text_in(inputs: RunInputs, trainer: Lazy[Trainer]) -> bool:
    """An adversary with a loss of its own, such as `virtual`, takes it among the rest."""
    for callback in trainer._params.as_dict(quiet=True).get("callbacks") or []:
        chosen = callback.get("perturbation") if isinstance(callback, dict) else None
        if name := chosen.get("type") if isinstance(chosen, dict) else chosen:
            kind, _ = Perturbation.resolve_class_name(name)
            return kind.loss is not Perturbation.loss and not inputs.teacher
    return False


class Distillation(SelfTraining):
    """The targets are the teacher's best tags, and the student learns them from the first step."""

    def __init__(
        self,
        text: PlainText,
        ratio: float,
        trainer: GradientDescentTrainer,
        teacher: Teacher,
        forget_labels: bool,
    ) -> None:
        if not isinstance(trainer.model, SequenceTagger):
            raise ConfigurationError("teacher needs the model sequence_tagger.")
        super().__init__(text, ratio, trainer)
        self._teacher = teacher
        self._sources = _matching_columns(trainer.model, teacher, forget_labels)
        self._schemes = {column.name: column.scheme for column in trainer.model.record.columns}
        self._known = {name: set(head.label_names()) for name, head in trainer.model.heads}
        labelled = sum(len(each["sentences"]) for each in trainer.data_loader.iter_instances())
        teacher.prepare(
            text.shuffled(), ratio * labelled * trainer._world_size * trainer._num_epochs
        )

    @property
    def has_begun(self) -> bool:
        return True

    def loss(self, editor: Editor, labelled_words: int) -> torch.Tensor:
        texts = self._next_sentences(self._ratio * labelled_words)
        tagged = zip(texts, self._teacher.tags(texts), strict=True)
        drafts = [Draft(words, self._targets(columns, len(words))) for words, columns in tagged]
        edited = editor.edited(editor.inputs(drafts, is_taught=True), _EDITED_SHARE)
        return self._trainer._pytorch_model(**edited, loss_only=True)["loss"]

    def _targets(self, columns: dict[str, list[str]], length: int) -> dict[str, Tags]:
        """In the student's schemes. A label or a column that only one of them has is unknown."""
        targets: dict[str, Tags] = dict.fromkeys(self._schemes, [None] * length)
        for name, source in self._sources.items():
            known, tags = self._known[name], convert(columns[source], self._schemes[name])
            targets[name] = [tag if not known or tag in known else None for tag in tags]
        return targets


def _matching_columns(
    student: SequenceTagger, teacher: Teacher, forget_labels: bool
) -> dict[str, str]:
    """The teacher's column for each of the student's: by name, or else first for first."""
    theirs, ours = teacher.task.columns, student.heads.names
    sources = {name: name for name in ours if name in theirs} or {ours[0]: theirs[0]}
    if sources.get(ours[0]) == theirs[0]:
        scheme = student.record.columns[0].scheme
        known, taught = (
            {label[2:] if scheme else label for label in labels if label != "O"}
            for labels in (student.heads.first.label_names(), teacher.task.labels)
        )
        if known and (not known & taught or bool(scheme) != bool(teacher.task.scheme)):
            raise InputError(
                f"teacher: {teacher.path} gives labels such as {_some(taught)}, and the training "
                f"data has {_some(known)}. Use a teacher that was trained for the same task."
            )
        if known - taught and not forget_labels:
            raise InputError(
                f"teacher: {teacher.path} never gives {_some(known - taught)}, so it would teach "
                "the student to miss that. Train the teacher on data that has those labels, or "
                'set "forget_labels": true.'
            )
    return sources


def _some(labels: set[str]) -> str:
    return ", ".join(sorted(labels)[:5])
