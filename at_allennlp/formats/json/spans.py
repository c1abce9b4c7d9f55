"""A text with spans of characters beside it, as doccano, Prodigy and Label Studio export it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from at_allennlp.errors import InputError, quoted, setting
from at_allennlp.formats.labels.character_spans import Note, StatedSpan, in_characters, lay_spans
from at_allennlp.formats.labels.prefixes import name_of
from at_allennlp.formats.labels.schemes import OUTSIDE, Span
from at_allennlp.formats.options import ReadOptions
from at_allennlp.formats.source import Source
from at_allennlp.formats.tables.headings import listed
from at_allennlp.sentence import Sentence

SPAN_KEYS = ("label", "labels", "entities", "spans", "annotations")
# Prodigy and Label Studio's JSON-MIN leave out a list with no spans, but have these.
_SIGNS_OF_REVIEW = ("answer", "annotation_id")
UTF_16 = {"offsets_count": "utf-16"}  # in what we write for doccano, which exports it again
ENTITY_COLUMNS = "entity_columns"  # in what we write for a model with several columns of spans
_LEAST_RUN, _LEAST_CHANCE = 3, 0.05
_SHAPE = 'A span is [0, 4, "PER"] or {"start": 0, "end": 4, "label": "PER"}.'


def add_spans(
    sentence: Sentence, record: Mapping[str, Any], key: str | None, options: ReadOptions, note: Note
) -> None:
    """Tag the sentence by the spans under `key`, or else under the one key that has any."""
    if record.get("answer") in ("reject", "ignore"):
        note("Texts not accepted", "the answer is not `accept`, so its tags count as unknown.")
        return
    is_reviewed = any(sign in record for sign in _SIGNS_OF_REVIEW)
    if isinstance(names := record.get(ENTITY_COLUMNS), list) and names:
        key = key or (options.column_names[0] if options.columns else names[-1])
        own = [each for each in _objects(record.get("entities")) if each.get("column") == key]
        record = {name: own if name == key else [] for name in names if isinstance(name, str)}
    if key and key not in record and not is_reviewed:
        raise InputError(
            f"there is no key {key!r}. Name one of {listed(list(record))} with "
            f"{setting('tag_column')}."
        )
    key = key or _span_key(record)
    items = record.get(key) if key else None
    if items is None and not is_reviewed:
        if options.needs_tags and sentence.words:
            raise InputError(
                'there is a text, but no list of spans such as "label": [[0, 4, "PER"]], and no '
                '"tags". Write "label": [] for a text without spans.'
            )
        return
    if not isinstance(items := items or [], list):
        raise InputError(f'"{key}" is not a list of spans. {_SHAPE}')
    if record.get("relations"):
        note("Texts with relations", "the relations between spans are not read.")
    spans = []
    for item in items:
        if isinstance(item, dict) and item.get("answer") in ("reject", "ignore"):
            note("Spans not accepted", "a span whose answer is not `accept` is left out.")
        else:
            spans += _spans_of(item, options)
    is_doccanos = "Comments" in record or UTF_16.items() <= record.items()
    lay_spans(sentence, in_characters(sentence, spans, note, is_doccanos), note)
    if record.get("_view_id") == "ner":  # A yes or no about one span says nothing of other words.
        note("Such texts", "only one span was judged, so the other words' tags count as unknown.")
        sentence.tags = [None if tag == OUTSIDE else tag for tag in sentence.tags]


def without_unvisited(sentences: Iterable[Sentence], source: Source) -> Iterator[Sentence]:
    """doccano and brat also list the texts that nobody has looked at, as having no spans.

    A last run of such texts gets unknown tags, if it is too long to be chance anywhere in the file.
    """
    run: list[Sentence] = []
    earlier = empty = 0
    for sentence in sentences:
        record = sentence.record or {}
        is_listed = "id" in record and any(record.get(key) == [] for key in SPAN_KEYS)
        is_reviewed = is_task(record) or any(sign in record for sign in _SIGNS_OF_REVIEW)
        if is_listed and not is_reviewed and set(sentence.tags) <= {OUTSIDE}:
            run.append(sentence)
            continue
        earlier, empty = earlier + len(run) + 1, empty + len(run)
        yield from [*run, sentence]
        run = []
    chance = max(earlier, 1) * ((empty + 1) / (earlier + 2)) ** len(run)
    for sentence in run:
        if len(run) >= _LEAST_RUN and chance < _LEAST_CHANCE:
            sentence.tags = [None] * len(sentence.words)
            source.note(
                source.at(sentence.line),
                "Such texts",
                "from here on no text has a span, as if nobody had looked at them, so their tags "
                "count as unknown. If they are done, add --tag-column "
                f"{_span_key(sentence.record or {})} (`tag_column` in a config).",
            )
        yield sentence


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
    # A project's export always has a key for annotations; what `tag` writes has none.
    is_only_predicted = key is None and not task.keys() & {"annotations", "completions"}
    if key == "predictions" or is_only_predicted:
        entries, key = task.get("predictions"), None
    if isinstance(entries, list) and entries and not _objects(entries):
        raise InputError(
            f"the task has only the ids {quoted(str(entries))} of its labels, as Label Studio "
            "exports predictions. Turn them into annotations there, and export again."
        )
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
            spans += _spans_of(value, options)
        else:
            note("Such results", f"a result of type {result.get('type')!r} is no labelled span.")
    lay_spans(sentence, in_characters(sentence, spans, note), note)


def _spans_of(item: Any, options: ReadOptions) -> list[StatedSpan]:
    """One span for each of the item's labels."""
    parts = _parts(item)
    if parts is None:
        raise InputError(f"{quoted(str(item))} is not a span. {_SHAPE}")
    start, end, labels = parts
    claimed = item.get("text") if isinstance(item, dict) else None
    claimed = claimed if isinstance(claimed, str) else None
    spans = []
    for label in labels:
        if type(label) is int:
            label = name_of(label, options.label_names, "a span's label")
        if not isinstance(label, str) or not label.strip():
            raise InputError(f"the span from {start} to {end} has no label. {_SHAPE}")
        spans.append(StatedSpan(Span(label.strip(), start, end), claimed))
    return spans


def keys_with_spans(record: Mapping[str, Any]) -> list[str]:
    lists = {key: value for key, value in record.items() if value and isinstance(value, list)}
    return [key for key, value in lists.items() if key != "tokens" and _parts(value[0])]


def _span_key(record: Mapping[str, Any]) -> str | None:
    found = keys_with_spans(record)
    if len(found) > 1:
        raise InputError(
            f"any of {listed(found)} could hold the spans. Say which with {setting('tag_column')}."
        )
    usual = [key for key in SPAN_KEYS if record.get(key) is not None]
    filled = [key for key in usual if record[key]]
    # Beside the empty list that we write, another of these keys is about the whole text.
    own = [key for key in ("entities", "label") if record.get(key) == []]
    return next(iter(found + own + filled + usual), None)


def _parts(item: Any) -> tuple[int, int, list[Any]] | None:
    """Start, end and labels, if the item is a span."""
    if isinstance(item, list) and len(item) == 3:
        start, end, label = item
    elif isinstance(item, dict):
        start = item.get("start", item.get("start_offset"))
        end = item.get("end", item.get("end_offset"))
        label = item.get("label", item.get("labels"))
    else:
        return None
    if type(start) is not int or type(end) is not int:
        return None
    return start, end, label if label and isinstance(label, list) else [label]


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
