"""Learning from plain text: what the model believes of a sentence, it learns on an edited copy."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import torch
from allennlp.common.checks import ConfigurationError
from allennlp.modules import ConditionalRandomField
from allennlp.training import GradientDescentTrainer

from at_allennlp.adversarial.editor import Editor, Inputs
from at_allennlp.adversarial.edits import Draft
from at_allennlp.data.plain_text import PlainText
from at_allennlp.data.tensors import unpad
from at_allennlp.models.sequence_tagger import SequenceTagger
from at_allennlp.modules.heads.decoders import FastCrfDecoder, TagDistribution
from at_allennlp.modules.heads.head import Distribution
from at_allennlp.words.packing import Packing

# The model's beliefs are worth learning after a quarter of the epochs, or after this many.
_LATEST_START = 8
# The teacher's scores are multiplied by this, or the model would mostly learn its own doubt. As a
# power of two, it can be divided out again exactly.
_SHARPNESS = 4


class SelfTraining:
    """Gives a loss on `ratio` words of plain text for each labelled word.

    The targets are the exact posterior of the model with averaged weights, sharpened scores and
    no dropout.
    """

    def __init__(self, text: PlainText, ratio: float, trainer: GradientDescentTrainer) -> None:
        self._is_ours = isinstance(trainer.model, SequenceTagger)
        if not self._is_ours and not hasattr(trainer.model, "crf"):
            raise ConfigurationError(
                "Learning from unlabeled_data_path needs the model sequence_tagger or crf_tagger."
            )
        if not self._is_ours:
            self._decoder = FastCrfDecoder(trainer.model.crf.num_tags)
            self._decoder.crf = trainer.model.crf
        self._text, self._ratio, self._trainer = text, ratio, trainer
        self.go_to(0)

    def go_to(self, sentences_read: int) -> None:
        """Distributed workers take the sentences in turns."""
        self.sentences_read = sentences_read
        rank, workers = self._trainer._rank, self._trainer._world_size
        self._sentences = islice(
            self._text.endless(), sentences_read * workers + rank, None, workers
        )

    @property
    def has_begun(self) -> bool:
        start = min(self._trainer._num_epochs // 4, _LATEST_START)
        return self._trainer._epochs_completed >= start

    def loss(self, editor: Editor, labelled_words: int) -> torch.Tensor:
        texts = self._next_sentences(self._ratio * labelled_words)
        clean = editor.inputs([Draft(words, {}) for words in texts])
        with self._as_teacher():
            target = self._target(clean)
        return target.divergence_to(self._belief(editor.edited(clean)))

    def _next_sentences(self, words: float) -> list[list[str]]:
        texts = []
        while words > 0:
            texts.append(next(self._sentences))
            words -= len(texts[-1])
        self.sentences_read += len(texts)
        return texts

    @contextmanager
    def _as_teacher(self) -> Iterator[None]:
        model, average = self._trainer.model, self._trainer._moving_average
        if average is not None:
            average.assign_average_value()
        crfs = [each for each in model.modules() if isinstance(each, ConditionalRandomField)]
        transitions = [each for crf in crfs for each in crf.parameters() if each.requires_grad]
        for each in transitions:
            each.data *= _SHARPNESS
        model.eval()
        with torch.no_grad():
            yield
        model.train()
        for each in transitions:
            each.data /= _SHARPNESS
        if average is not None:
            average.restore()
        # Autocast keeps the weights that it has cast, and would give the student the teacher's.
        torch.clear_autocast_cache()

    def _target(self, inputs: Inputs) -> Distribution:
        model: Any = self._trainer.model
        batch = inputs["sentences"]
        if not self._is_ours:
            return self._of_crf_tagger(model(**inputs)["logits"] * _SHARPNESS, batch.packing)
        batch = model.as_read(batch)
        scores = model.heads(model.encode(batch, inputs.get("tokens")), batch)
        sharpened = {name: each * _SHARPNESS for name, each in scores.items()}
        return model.heads.distribution(sharpened, batch)

    def _belief(self, inputs: Inputs) -> Distribution:
        run = self._trainer._pytorch_model  # the model, or its distributed wrapper
        if self._is_ours:
            return run(**inputs, loss_only=True)["distribution"]
        return self._of_crf_tagger(run(**inputs)["logits"], inputs["sentences"].packing)

    def _of_crf_tagger(self, logits: torch.Tensor, packing: Packing) -> Distribution:
        return TagDistribution(self._decoder, unpad(logits, packing).float(), packing)
