"""The whole of XLM-R, fine-tuned to label each word's first piece. Dev chooses the epoch."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from more_itertools import chunked
from task import Rows, Tag, Task

_ENCODER = "FacebookAI/xlm-roberta-base"
_EPOCHS, _BATCH, _LEARNING_RATE, _WARMUP_SHARE = 10, 16, 5e-5, 0.1
_TAGGING_BATCH = 32
_UNLABELLED = -100  # the label that transformers' loss skips


def _encoded(tokenizer: Any, sentences: Rows) -> tuple[Any, list[list[int]]]:
    """The model's inputs, and the place of each word's first piece."""
    inputs = tokenizer(sentences, is_split_into_words=True, padding=True, return_tensors="pt")
    owners = map(inputs.word_ids, range(len(sentences)))
    return inputs, [
        list(map(own.index, range(len(words)))) for words, own in zip(sentences, owners)
    ]


@torch.inference_mode()
def _tag(model: Any, tokenizer: Any, sentences: Rows) -> Rows:
    found, names = {}, model.config.id2label
    pieces = tokenizer(sentences, is_split_into_words=True)["input_ids"]
    order = sorted(range(len(sentences)), key=lambda place: len(pieces[place]))
    for places in chunked(order, _TAGGING_BATCH):
        inputs, firsts = _encoded(tokenizer, [sentences[place] for place in places])
        for place, best, own in zip(places, model(**inputs).logits.argmax(-1), firsts):
            found[place] = [names[label] for label in best[own].tolist()]
    return [found[place] for place in range(len(sentences))]


def _loss(model: Any, tokenizer: Any, batch: list[tuple[list[str], list[str]]]) -> torch.Tensor:
    inputs, firsts = _encoded(tokenizer, [words for words, _ in batch])
    targets = torch.full_like(inputs["input_ids"], _UNLABELLED)
    for row, own, (_, labels) in zip(targets, firsts, batch):
        row[own] = torch.tensor([model.config.label2id[label] for label in labels])
    with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):  # as in ours
        return model(**inputs, labels=targets).loss


def train(task: Task, folder: Path) -> None:
    from transformers.trainer_pt_utils import get_length_grouped_indices

    transformers.set_seed(1)
    examples = task.examples("train")
    names = dict(enumerate(sorted({label for _, labels in examples for label in labels})))
    tokenizer = transformers.AutoTokenizer.from_pretrained(_ENCODER)
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        _ENCODER, id2label=names, label2id={name: index for index, name in names.items()}
    )
    optimizer = torch.optim.AdamW(model.parameters(), _LEARNING_RATE, fused=True)
    steps = _EPOCHS * math.ceil(len(examples) / _BATCH)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, _WARMUP_SHARE * steps, steps)
    lengths = [len(words) for words, _ in examples]
    best = -1.0
    for epoch in range(_EPOCHS):
        model.train()
        # Trainer's `group_by_length`, which spares most of the padding.
        order = get_length_grouped_indices(lengths, _BATCH)
        for places in chunked(order, _BATCH):
            _loss(model, tokenizer, [examples[place] for place in places]).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        score = task.score("dev", _tag(model.eval(), tokenizer, task.rows("dev.words")))
        print(f"Epoch {epoch + 1}: {score:.2f} on dev", flush=True)
        if score > best:
            best = score
            model.save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")


def load(task: Task, folder: Path) -> Tag:
    model = transformers.AutoModelForTokenClassification.from_pretrained(folder / "model")
    return partial(_tag, model, transformers.AutoTokenizer.from_pretrained(folder / "model"))
