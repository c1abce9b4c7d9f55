"""Label Studio's tasks: a text under `data`, and spans among the results of its annotations."""

from collections.abc import Mapping
from typing import Any

from at_allennlp.errors import InputError, setting
from at_allennlp.formats.json.offsets import in_characters
from at_allennlp.formats.json.spans import spans_of
from at_allennlp.formats.labels.character_spans import Note, lay_spans
from at_allennlp.formats.options import ReadOptions
from at_allennlp.formats.tables.headings import listed
from at_allennlp.sentence import Sentence


def is_task(record: Mapping[str, Any]) -> bool:
    return isinstance(record.get("data"), dict) and not {"tokens", "sentence"} & record.keys()


def text_of_task(task: Mapping[str, Any], key: str | None) -> str:
    texts = {name: value for name, value in task["data"].items() if isinstance(value, str)}
    key = key or (next(iter(texts)) if len(texts) == 1 else "text")
    if key not in texts:
        raise InputError(
            f'the "data" of this Label Studio task has no text called {key!r}. Name one of '
            f"{listed(list(texts)) or 'its keys'} with {setting('word_column')}."
        )
    return texts[key]


def add_task_spans(
    sentence: Sentence, task: Mapping[str, Any], key: str | None, options: ReadOptions, note: Note
) -> None:
    """`key` is `predictions`, or the name of one set of labels in the project's configuration."""
    entries = task.get("annotations") or task.get("completions")
    if key == "predictions":
        entries, key = task.get("predictions"), None
    done = [each for each in _objects(entries) if not each.get("was_cancelled")]
    if not done:
        remedy = " To read its predictions, use --tag-column predictions."
        note(
            "Tasks without an annotation",
            "the task was skipped or not yet annotated, so its tags count as unknown."
            + remedy * bool(_objects(task.get("predictions"))),
        )
        return
    if len(done) > 1:
        note(
            "Tasks with several annotations",
            f"of {len(done)} annotations, the ground truth is read, or else the first.",
        )
    chosen = next((each for each in done if each.get("ground_truth")), done[0])
    spans = []
    for result in _objects(chosen.get("result")):
        value = result.get("value")
        if key and result.get("from_name") != key:
            note("Results under other names", f"a result that is not from {key!r} is left out.")
        elif isinstance(value, dict) and "start" in value and value.get("labels"):
            spans += spans_of(value, options)
        else:
            note("Such results", f"a result of type {result.get('type')!r} is no labelled span.")
    lay_spans(sentence, in_characters(sentence, spans, note), note)


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
