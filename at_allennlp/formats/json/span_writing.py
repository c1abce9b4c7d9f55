"""A sentence's spans in characters, in the shapes that doccano and Label Studio import."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from at_allennlp.formats.json.label_studio import is_task
from at_allennlp.formats.json.spans import SPAN_KEYS
from at_allennlp.sentence import Sentence

# What is about an object's earlier words and labels, and would contradict the new ones.
_STALE_KEYS = {
    *SPAN_KEYS,
    *"tokens tags offsets multiwords confidences n_best columns relations".split(),
}


class ScoredSpan(NamedTuple):
    """A span of words, and the model's probability of it, if a model found it."""

    label: str
    start: int
    end: int  # exclusive
    probability: float | None


def as_doccano(sentence: Sentence, spans: Sequence[ScoredSpan] | None) -> dict[str, Any]:
    """`spans` is None for a text that is not annotated."""
    text, offsets = _text_of(sentence)
    record = {**_other_data(sentence), "text": text}
    if spans is not None:
        record["label"] = [[offsets[s.start][0], offsets[s.end - 1][1], s.label] for s in spans]
    return record


def as_task(sentence: Sentence, spans: Sequence[ScoredSpan] | None, key: str) -> dict[str, Any]:
    """`key` is `predictions` or `annotations`. The names are those of Label Studio's template."""
    text, offsets = _text_of(sentence)
    record = sentence.record or {}
    task = dict(record) if is_task(record) else {"data": {**_other_data(sentence), "text": text}}
    if spans is None:
        return task
    results = []
    for number, span in enumerate(spans, 1):
        start, end = offsets[span.start][0], offsets[span.end - 1][1]
        value = {"start": start, "end": end, "text": text[start:end], "labels": [span.label]}
        result = {"id": f"span{number}", "from_name": "label", "to_name": "text", "type": "labels"}
        score = {} if span.probability is None else {"score": span.probability}
        results.append({**result, "value": value, **score})
    return {**task, key: [{"result": results}]}


def _other_data(sentence: Sentence) -> dict[str, Any]:
    record = sentence.record or {}
    if is_task(record):
        record = record["data"]
    return {key: value for key, value in record.items() if key not in _STALE_KEYS}


def _text_of(sentence: Sentence) -> tuple[str, list[tuple[int, int]]]:
    """The input's own text, or else the words with a space wherever they did not touch."""
    given = sentence.offsets
    if sentence.text is not None and given is not None:
        return sentence.text, given
    text, offsets = "", []
    for first, last, form in sentence.tokens():
        if first and not (given and given[first - 1][1] == given[first][0]):
            text += " "
        if given and last - first > 1 and " " not in form:
            shift = len(text) - given[first][0]
            offsets += [(start + shift, end + shift) for start, end in given[first:last]]
        else:
            offsets += [(len(text), len(text) + len(form))] * (last - first)
        text += form
    return text, offsets
