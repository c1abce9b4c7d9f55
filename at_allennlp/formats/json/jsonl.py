"""A JSON file's objects as sentences: `tokens` with tags, or a text with spans of characters."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from more_itertools import flatten

from at_allennlp.errors import InputError, setting
from at_allennlp.formats.conllu.lines import TAG_FIELDS
from at_allennlp.formats.documents import Document, check_length
from at_allennlp.formats.json.records import SHAPES, Record, read_records
from at_allennlp.formats.json.spans import (
    add_spans,
    add_task_spans,
    is_task,
    keys_with_spans,
    text_of_task,
    without_unvisited,
)
from at_allennlp.formats.labels.character_spans import Note
from at_allennlp.formats.labels.prefixes import name_of
from at_allennlp.formats.options import Reading, ReadOptions, TagUse, TextSplitter
from at_allennlp.formats.passages import sentence_starts, sentences_in
from at_allennlp.formats.source import Source
from at_allennlp.formats.tables.headings import is_name, listed
from at_allennlp.formats.text import one_sentence
from at_allennlp.sentence import MAX_SENTENCE_WORDS, UNKNOWN_TAG, Sentence, check_limits
from at_allennlp.splitting.rules.words import unspaced_warning

STARTS = "sentence_starts"  # in what `tag` writes for a text of several sentences
_WORD_KEYS = ("tokens", "sentence", "words", "text", "data")
_TAG_KEYS = ("tags", "ner_tags", "labels", "label", "ner")
_TAG_TYPES = {str, int, type(None)}


def open_json(
    source: Source,
    options: ReadOptions,
    format: str = "jsonl",
    read: Callable[[Source, ReadOptions], Iterator[Record]] | None = None,
) -> Reading:
    """`read` gives the objects of a file that is not JSON itself."""

    def sentences() -> Iterator[Sentence]:
        for line, where, value in read(source, options) if read else read_records(source):
            for record in _objects_in(value):
                sentence = _sentence(record, where, options, partial(source.note, where))
                sentence.line = line
                yield sentence

    doubts_empty = options.tag_use > TagUse.IGNORED and not options.tag_column
    found = without_unvisited(sentences(), source) if doubts_empty else sentences()
    if not (options.whole_texts and options.keeps_tags):
        found = flatten(sentences_in(each) if each.starts else [each] for each in found)
    return Reading(source, format, found)


def _objects_in(value: Any) -> list[Any]:
    """spaCy's `[text, {"entities": ...}]` is one, and its annotators list such pairs in another."""
    match value:
        case [str(text), dict(annotations)]:
            return [{**annotations, "text": text}]
        case {"classes": list(), "annotations": list(pairs)} if "text" not in value:
            return [each for pair in pairs if pair for each in _objects_in(pair)]
    return [value]


def sentence_from_json(
    record: Any, where: str, language: str = "xx", splitter: TextSplitter | None = None
) -> Sentence:
    """The words in a decoded object. `tokens` wins over `sentence`."""
    options = ReadOptions(language=language, tag_use=TagUse.IGNORED, splitter=splitter)
    return _sentence(record, where, options, note=lambda kind, detail: None)


def _sentence(record: Any, where: str, options: ReadOptions, note: Note) -> Sentence:
    try:
        if not isinstance(record, dict):
            raise InputError(f"this is not a JSON object. {SHAPES}")
        sentence = _words(record, options)
        sentence.record = record
        if isinstance(sentence, Document):
            sentence.name = f"{where}: its text"
            return sentence
        sentence.starts = _stated_starts(record, len(sentence.words)) if "tokens" in record else ()
        was_split = sentence.text is not None and "tokens" not in record
        is_learnt = options.splitter is not None and options.splitter.is_learnt
        if was_split and not is_learnt:
            if warning := unspaced_warning(sentence.words, options.language):
                note("Texts without spaces", warning)
        try:
            # A splitter is given only text to tag, and old spans must not cut its words anew.
            if not (was_split and is_learnt) and options.tag_use is not TagUse.UNWANTED:
                _add_tags(sentence, record, options, note)
        except InputError as error:
            if options.keeps_tags and not options.columns:
                raise
            if not options.columns:
                note("Objects whose tags cannot be read", str(error))
        if options.columns:
            _add_columns(sentence, record, options)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if len(sentence.words) > MAX_SENTENCE_WORDS:
        sentence.starts = sentence_starts(sentence)
    for start, end in pairwise([0, *sentence.starts, None]):
        check_limits(sentence.words[start:end], where)
    return sentence


def _stated_starts(record: Mapping[str, Any], count: int) -> list[int]:
    starts = record.get(STARTS) or []
    is_list = isinstance(starts, list) and _types(starts) <= {int}
    if starts and (not is_list or starts[0] or any(a >= b for a, b in pairwise([*starts, count]))):
        raise InputError(f'"{STARTS}" must be rising places among the tokens, from 0. Remove it.')
    return starts


def _words(record: Mapping[str, Any], options: ReadOptions) -> Sentence:
    key = str(options.word_column) if options.word_column else None
    usual = str(options.trained.word_column if options.trained else None)
    if is_task(record):
        key = key or (usual if usual in record["data"] else None)
        return _split(text_of_task(record, key), options)
    if "entities" in record and "tokens" not in record and isinstance(record.get("text"), str):
        key = key or "text"  # Beside it, `sentence` or `words` is some other field.
    key = key or next((key for key in (usual, *_WORD_KEYS) if record.get(key) is not None), None)
    value = record.get(key or "")
    if isinstance(value, str) and key != "tokens":
        return _split(value, options, is_one=key == "sentence")
    if value is None:
        raise InputError(
            f'there is no "{key or "tokens"}" list or "sentence" or "text" string. Name one of the '
            f"keys {listed(list(record))} with {setting('word_column')}. {SHAPES}"
        )
    if isinstance(value, list) and _types(value) <= {str}:
        if "" in value:
            raise InputError(f"token {value.index('') + 1} is empty. Remove it.")
        _check_unicode("".join(value))
        return Sentence(value, [None] * len(value))
    if isinstance(value, list) and isinstance(text := record.get("text"), str):
        return _placed(text, value)
    raise InputError(f'"{key}" is not a list of strings. {SHAPES}')


def _split(text: str, options: ReadOptions, is_one: bool = False) -> Sentence:
    _check_unicode(text)
    check_length(text)
    if options.whole_texts and options.tag_use is TagUse.UNWANTED and not is_one:
        return Document([], [], text=text)
    sentence = one_sentence(text, options.language, options.splitter)
    sentence.text = text
    return sentence


def _placed(text: str, tokens: list[Any]) -> Sentence:
    """Prodigy's own tokens, which are objects with offsets."""
    _check_unicode(text)
    offsets, previous = [], 0
    for number, token in enumerate(tokens, 1):
        start, end = (token.get("start"), token.get("end")) if isinstance(token, dict) else ("", "")
        if (
            type(start) is not int
            or type(end) is not int
            or not previous <= start <= end <= len(text)
        ):
            raise InputError(
                f'token {number} has no "start" and "end" that place it after the one before. To '
                'split the text anew, use --word-column text (`word_column: "text"` in a config).'
            )
        previous = end
        if text[start:end].strip():
            offsets.append((start, end))
    words = [text[start:end] for start, end in offsets]
    return Sentence(words, [None] * len(words), offsets=offsets, text=text)


def _add_tags(
    sentence: Sentence, record: Mapping[str, Any], options: ReadOptions, note: Note
) -> None:
    # A number or a field of CoNLL-U is meant for the other files that this reader reads.
    key = str(options.tag_column) if is_name(options.tag_column) else None
    if key in TAG_FIELDS and key not in record:
        key = None
    if is_task(record):
        add_task_spans(sentence, record, key, options, note)
        return
    if sentence.text is not None:
        has_tags = _is_word_list(record.get(key or "tags"), sentence)
        if not has_tags or (not key and keys_with_spans(record)):
            add_spans(sentence, record, key, options, note)
            return
    key = key or _tag_key(record, sentence) or "tags"
    is_expected = options.needs_tags or key != "tags"
    if record.get(key) or (is_expected and sentence.words):
        count = len(sentence.words)
        sentence.tags = _tags(record.get(key), count, key, options.label_names)


def _add_columns(sentence: Sentence, record: Mapping[str, Any], options: ReadOptions) -> None:
    """Each is a key, or an entry of `columns` as `tag` writes it. The first may also be `tags`."""
    first, count, written = options.column_names[0], len(sentence.words), record.get("columns")
    for name in options.column_names:
        entry = written.get(name) if isinstance(written, dict) else None
        values = entry.get("tags") if isinstance(entry, dict) else record.get(name)
        if values is None:
            values = sentence.tags if name == first else [None] * count
        try:
            label_names = options.label_names if name == first else None
            sentence.columns[name] = _tags(values, count, name, label_names)
        except InputError as error:
            remedy = "" if name == first else " Only the first column can hold numbers."
            raise InputError(f"{error}{remedy}") from None
    sentence.tags = sentence.columns[first]


def _tags(values: Any, count: int, key: str, names: Sequence[str] | None) -> list[str | None]:
    """The list under `key` as a tag for each of `count` words. `names` are those of numbers."""
    if isinstance(values, list) and len(values) == count and _types(values) <= _TAG_TYPES:
        read = {each: _tag(each, key, names) for each in dict.fromkeys(values)}
        if "" not in read.values():
            return [read[each] for each in values]
    raise InputError(
        f'"{key}" must be a list with a string for each of the {count} tokens. Write null for an '
        "unknown tag."
    )


def _tag(value: str | int | None, key: str, names: Sequence[str] | None) -> str | None:
    tag = name_of(value, names, f'"{key}"') if isinstance(value, int) else value
    return None if tag is None or tag == UNKNOWN_TAG else tag.strip()


def _types(values: list[Any]) -> set[type]:
    return set(map(type, values))


def _is_word_list(value: Any, sentence: Sentence) -> bool:
    """Whether the value has a tag for each word, rather than spans or a text's own keywords."""
    is_flat = isinstance(value, list) and _types(value).isdisjoint((list, dict))
    return is_flat and 0 < len(value) == len(sentence.words)


def _tag_key(record: Mapping[str, Any], sentence: Sentence) -> str | None:
    with_spans = keys_with_spans(record)
    usual = [k for k in _TAG_KEYS if isinstance(record.get(k), list) and k not in with_spans]
    if usual:
        return usual[0]
    others = [
        key
        for key, value in record.items()
        if value is not sentence.words and _is_word_list(value, sentence)
    ]
    if len(others) == 1 and others[0].endswith(("tags", "labels", "pos")):
        return others[0]
    if others:
        raise InputError(
            f'there are no "tags", but {listed(others)} could hold them. Say which key does with '
            f"{setting('tag_column')}."
        )
    if "tags" not in record and with_spans:
        raise InputError(
            'the tokens have spans but no "tags". If the spans count characters of a "text", use '
            '--word-column text (`word_column: "text"` in a config).'
        )
    return None


def _check_unicode(text: str) -> None:
    try:
        text.encode("utf-8")
    except UnicodeEncodeError as error:
        raise InputError(
            f"{text[error.start]!r} is half of a character, as when an emoji is cut in two. "
            "Remove it."
        ) from None
