"""The table of output formats, and writing a stream of tagged sentences in one of them."""

import codecs
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

from at_allennlp.decoding import page
from at_allennlp.decoding.results import TaggedColumn, TaggedSentence, TaggedSpan, doubts
from at_allennlp.errors import InputError, quoted
from at_allennlp.formats import writing
from at_allennlp.formats.destination import open_destination
from at_allennlp.formats.documents import Document
from at_allennlp.formats.options import Reading
from at_allennlp.formats.source import COMPRESSED, PathLike
from at_allennlp.formats.tables.sheets import DOUBT, as_table, write_sheet
from at_allennlp.runtime.review import Tagged
from at_allennlp.sentence import TAGS, Multiword, Sentence, known_tags

logger = logging.getLogger(__name__)

PAGE, SHEET = "html", "xlsx"
_LEAST_DOUBT = 0.1  # that marks a word in a sheet
_SAME_EXTENSIONS = ({".json", ".jsonl", ".ndjson"}, {".conllu", ".conllup"}, {".html", ".htm"})
_NOT_WRITTEN = (*COMPRESSED, *".zip .parquet .spacy .ann .mrg .xls .xlsm .ods .docx .pdf".split())


@dataclass
class Writer:
    """Turns the results for one input into its output."""

    reading: Reading
    format: str
    field: str  # of CoNLL-U, for tags whose column has no name of its own
    in_place: bool  # The input's lines are kept.
    is_gold: bool = False  # The tags are the input's own, and no model's.
    shows_disputed: bool = False  # A page strikes through the tags that the sentences still have.
    count: int = 0  # of the sentences written anew
    left_out: int = 0

    def write(self, path: PathLike, batches: Iterable[Sequence[Tagged]]) -> None:
        """Each batch is flushed, for a program that waits for it."""
        source = self.reading.source
        if OUTPUTS[self.format].is_unicode:
            encoder = codecs.getincrementalencoder("utf-8")("backslashreplace")
        else:
            encoder = codecs.getincrementalencoder("utf-8" if self.is_gold else source.encoding)()
        with open_destination(path) as output:
            texts = self._texts(batches)
            if self.format == SHEET:  # It uses them up.
                write_sheet(texts, output, is_new=not self.in_place)
            for text in texts:
                try:
                    output.write(encoder.encode(text))
                except UnicodeEncodeError as error:
                    raise InputError(
                        f"{source.name}: the output holds {quoted(error.object[error.start])}, "
                        f"which {source.encoding} lacks. Convert the input to UTF-8, or use "
                        "--output-format jsonl."
                    ) from None
                output.flush()
        if self.left_out:
            logger.warning(
                "Empty sentences left out, as %s cannot hold them: %d. jsonl keeps them.",
                self.format,
                self.left_out,
            )

    def _texts(self, batches: Iterable[Sequence[Tagged]]) -> Iterator[str]:
        source, row = self.reading.source, OUTPUTS[self.format]
        start = source.bom if self.in_place and not self.is_gold else row.start(source.name)
        parts: list[Tagged] = []
        for batch in batches:
            texts = [start]
            for sentence, result in batch:
                if sentence.document and row.holds_texts:
                    parts.append((sentence, result))
                elif not isinstance(sentence, Document):
                    texts.append(self._text(sentence, result))
                elif row.holds_texts:
                    texts.append(self._text(*_joined(sentence, result, parts)))
                    parts = []
            yield "".join(texts)
            start = ""
        yield start + row.end

    def _text(self, sentence: Sentence, result: TaggedSentence) -> str:
        row = OUTPUTS[self.format]
        try:
            if self.in_place and sentence.source_lines:
                return _own_lines(self, sentence, result)
            if not sentence.words and (sentence.source_lines or not row.holds_empty):
                self.left_out += not sentence.source_lines
                return ""
            self.count += 1
            return row.render(self, sentence, result)
        except InputError as error:
            raise self.reading.source.error(sentence.line, str(error)) from None


def _joined(document: Document, empty: TaggedSentence, parts: Sequence[Tagged]) -> Tagged:
    """A document's sentences as one. Their results are added to its own, which are `empty`."""
    whole = Sentence([], [], document.line, record=document.record, text=document.text)
    offsets: list[tuple[int, int]] = []
    multiwords = []
    *starts, _ = accumulate((len(sentence.words) for sentence, _ in parts), initial=0)
    for shift, (sentence, result) in zip(starts, parts):
        whole.words += sentence.words
        offsets += sentence.offsets or ()
        multiwords += [Multiword(i + shift, j + shift, form) for i, j, form in sentence.multiwords]
        for name, column in result.columns.items():
            _extend(empty.columns[name], column, shift)
    whole = replace(whole, offsets=offsets, multiwords=multiwords, starts=starts)
    return whole, TaggedSentence.of(whole.words, empty.columns)


def _extend(whole: TaggedColumn, part: TaggedColumn, shift: int) -> None:
    whole.tags.extend(part.tags)
    if whole.confidences is not None:
        whole.confidences.extend(part.confidences or ())
    if whole.spans is not None:
        for label, start, end, probability in _as_tuples(part.spans or ()):
            whole.spans.append(TaggedSpan(label, start + shift, end + shift, probability))


def _as_tuples(spans: Iterable[TaggedSpan]) -> list[writing.ScoredSpan]:
    return [(span.label, span.start, span.end, span.probability) for span in spans]


def _columns_of(result: TaggedSentence, unnamed: str = TAGS) -> writing.TagsByColumn:
    if not result.columns or TAGS in result.columns:
        return {unnamed: result.tags}
    return {name: column.tags for name, column in result.columns.items()}


def _own_lines(writer: Writer, sentence: Sentence, result: TaggedSentence) -> str:
    layout, headings = writer.reading.layout, writer.reading.headings
    if layout:
        return writing.append_columns(sentence, layout, _columns_of(result))
    if headings:
        return writing.retag_conllu_plus(sentence, headings, _columns_of(result, writer.field))
    return writing.retag_conllu(sentence, _columns_of(result, writer.field))


def _conllu(writer: Writer, sentence: Sentence, result: TaggedSentence) -> str:
    return writing.as_conllu(sentence, _columns_of(result, writer.field), writer.count)


def _columns(writer: Writer, sentence: Sentence, result: TaggedSentence) -> str:
    return writing.as_columns(sentence, _columns_of(result))


def _table(writer: Writer, sentence: Sentence, result: TaggedSentence) -> str:
    return as_table(sentence.words, _columns_of(result, "tag"), writer.count)


def _sheet(writer: Writer, sentence: Sentence, result: TaggedSentence) -> str:
    remarks = [f"{doubt:.0%}" if doubt >= _LEAST_DOUBT else "" for doubt in doubts(result)]
    if writer.shows_disputed:
        remarks = [f"was {tag}" if tag else each for tag, each in zip(sentence.tags, remarks)]
    columns = {**_columns_of(result, "tag"), **({} if writer.is_gold else {DOUBT: remarks})}
    return as_table(sentence.words, columns, writer.count) + "\n"


def _line(writer: Writer, sentence: Sentence, result: TaggedSentence) -> str:
    return writing.as_line(sentence, _columns_of(result))


def _json(writer: Writer, sentence: Sentence, result: TaggedSentence) -> str:
    if writer.is_gold:
        return writing.as_json(sentence, {"tokens": result.tokens, "tags": known_tags(result.tags)})
    return writing.as_json(sentence, result.to_json())


def _document(writer: Writer, sentence: Sentence, result: TaggedSentence) -> str:
    found = {name: column.spans for name, column in result.columns.items()} or {TAGS: result.spans}
    spans = {name: _as_tuples(own) for name, own in found.items() if own is not None}
    return writing.as_document(sentence, spans)


def _doccano(writer: Writer, sentence: Sentence, result: TaggedSentence) -> str:
    has_relations = writer.format == "doccano-relations"
    return writing.json_line(writing.as_doccano(sentence, _spans_of(result), has_relations))


def _label_studio(writer: Writer, sentence: Sentence, result: TaggedSentence) -> str:
    key = "annotations" if writer.is_gold else "predictions"
    task = writing.json_line(writing.as_task(sentence, _spans_of(result), key))
    return ("\n" if writer.count == 1 else ",\n") + task.rstrip("\n")


def _spans_of(result: TaggedSentence) -> list[writing.ScoredSpan] | None:
    """Of several columns of spans the last is taken, as entities come after chunks."""
    found = [result.spans, *(column.spans for column in result.columns.values())]
    last = next((spans for spans in reversed(found) if spans is not None), None)
    return None if last is None else _as_tuples(last)


def _section(writer: Writer, sentence: Sentence, result: TaggedSentence) -> str:
    return page.section(result, sentence.line, sentence.tags if writer.shows_disputed else ())


@dataclass(frozen=True)
class OutputFormat:
    """One row of the table of output formats."""

    render: Callable[[Writer, Sentence, TaggedSentence], str]
    extension: str
    is_unicode: bool = False  # It is always UTF-8, and can hold a whole document.
    holds_empty: bool = False
    needs_spans: bool = False
    shows_confidences: bool = False
    start: Callable[[str], str] = lambda input_name: ""
    end: str = ""

    @property
    def holds_texts(self) -> bool:
        """It has one object for a whole text, and not one for each of its sentences."""
        return self.extension.startswith(".json")


OUTPUTS = {
    "conllu": OutputFormat(_conllu, ".conllu"),
    "columns": OutputFormat(_columns, ".tsv"),
    "csv": OutputFormat(_table, ".csv"),
    SHEET: OutputFormat(_sheet, ".xlsx", shows_confidences=True),
    "jsonl": OutputFormat(
        _json, ".jsonl", is_unicode=True, holds_empty=True, shows_confidences=True
    ),
    "lines": OutputFormat(_line, ".txt", holds_empty=True),
    "documents": OutputFormat(
        _document,
        ".jsonl",
        is_unicode=True,
        holds_empty=True,
        needs_spans=True,
        shows_confidences=True,
    ),
    "doccano": OutputFormat(_doccano, ".jsonl", is_unicode=True, needs_spans=True),
    "doccano-relations": OutputFormat(_doccano, ".jsonl", is_unicode=True, needs_spans=True),
    "label-studio": OutputFormat(
        _label_studio,
        ".json",
        is_unicode=True,
        needs_spans=True,
        shows_confidences=True,
        start=lambda input_name: "[",
        end="\n]\n",
    ),
    PAGE: OutputFormat(
        _section,
        ".html",
        is_unicode=True,
        shows_confidences=True,
        start=lambda input_name: page.start(Path(input_name).name),
        end=page.END,
    ),
}


def named_output(chosen: str | None, path: PathLike, usual: str) -> str:
    """The format that a flag or the extension names, or else the `usual` one. Any text is .txt."""
    extension = Path(path).suffix.lower()
    if extension in _NOT_WRITTEN:
        known = ", ".join(dict.fromkeys(row.extension for row in OUTPUTS.values()))
        raise InputError(f"{path}: {extension} files are not written. Use one of {known}.")
    alike = next((each for each in _SAME_EXTENSIONS if extension in each), {extension} - {".txt"})
    fitting = [name for name, row in OUTPUTS.items() if row.extension in alike]
    if not fitting or (chosen or usual) in fitting:
        return chosen or usual
    if chosen:
        raise InputError(
            f"{path} is named as {fitting[0]}, but --output-format is {chosen}. Drop the flag, or "
            f"name the file *{OUTPUTS[chosen].extension}."
        )
    return fitting[0]
