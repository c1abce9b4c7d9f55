"""Writing a stream of tagged sentences in one of the output formats."""

import codecs
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import IO, Any, TypeVar

from at_allennlp.decoding.results import TaggedSentence
from at_allennlp.errors import InputError, quoted
from at_allennlp.formats import writing
from at_allennlp.formats.conllu.lines import tag_field
from at_allennlp.formats.json import span_writing
from at_allennlp.formats.options import Reading
from at_allennlp.formats.source import BOM, Source
from at_allennlp.runtime import page
from at_allennlp.sentence import TAGS, UNKNOWN_TAG, Sentence

logger = logging.getLogger(__name__)

Done = TypeVar("Done")


def _columns_of(result: TaggedSentence) -> dict[str, list[str]]:
    return {name: column.tags for name, column in result.columns.items()} or {TAGS: result.tags}


class Writer:
    """Turns results into the output's bytes.

    `field` is the CoNLL-U column for tags that have no name of their own, and `columns` are the
    results' names. `in_place` keeps the input's lines. `is_gold` says that the tags are the
    input's own and no model's.
    """

    def __init__(
        self,
        source: Source,
        reading: Reading,
        format: str,
        field: str,
        *,
        in_place: bool,
        columns: Sequence[str] = (TAGS,),
        is_gold: bool = False,
    ) -> None:
        self._source, self._reading, self._format = source, reading, format
        self._field, self._columns = field, columns
        self._in_place, self._is_gold = in_place, is_gold
        self._heading_row: str | None = None
        self._is_started = False
        self._disputed: Mapping[int, str] = {}
        self._written = self._left_out = 0
        self._encoding = "utf-8" if is_gold else source.encoding
        self._encoder = (
            codecs.getincrementalencoder("utf-8")("backslashreplace")
            if format in (*writing.JSON_FORMATS, writing.PAGE)
            else codecs.getincrementalencoder(self._encoding)()
        )

    def write(
        self, output: IO[bytes], sentences: list[Sentence], results: list[TaggedSentence]
    ) -> None:
        pairs = zip(sentences, results, strict=True)
        texts = (self._at(each.line, self._text, each, result) for each, result in pairs)
        self._put(output, "".join(texts))

    def _put(self, output: IO[bytes], text: str) -> None:
        opening = "" if self._is_started else self._opening()
        self._is_started = True
        try:
            output.write(self._encoder.encode(opening + text))
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self._source.name}: the output holds {quoted(error.object[error.start])}, which "
                f"{self._encoding} lacks. Convert the input to UTF-8, or use "
                "--output-format jsonl."
            ) from None
        output.flush()

    def write_apart(
        self,
        output: IO[bytes],
        sentence: Sentence,
        result: TaggedSentence,
        disputed: Mapping[int, str],
    ) -> None:
        """One sentence, out of its file's order. A page shows its `disputed` labels."""
        lines = list(sentence.source_lines)
        if lines and lines[-1].strip():  # A file's last sentence may lack its blank line.
            lines[-1] = lines[-1].rstrip("\r\n") + "\n\n"
        self._disputed = disputed
        self.write(output, [replace(sentence, source_lines=lines)], [result])

    def finish(self, output: IO[bytes]) -> None:
        if self._format == "label-studio":
            output.write(b"\n]\n" if self._written else b"[]\n")
        self.write(output, [], [])  # A file may hold nothing but its byte-order mark.
        if self._format == writing.PAGE:
            output.write(page.END.encode())
        if self._left_out:
            logger.warning(
                "Empty sentences left out, as %s cannot hold them: %d. jsonl keeps them.",
                self._format,
                self._left_out,
            )

    def _opening(self) -> str:
        if self._format == writing.PAGE:
            return page.start(Path(self._source.name).name)
        return self._source.bom if self._in_place and not self._is_gold else ""

    def _at(self, line: int, work: Callable[..., Done], *arguments: Any) -> Done:
        """Its error gains the file and the line."""
        try:
            return work(*arguments)
        except InputError as error:
            raise self._source.error(line, str(error)) from None

    def _text(self, sentence: Sentence, result: TaggedSentence) -> str:
        tags, columns = result.tags, _columns_of(result)
        if self._in_place and sentence.source_lines:
            return self._own_lines(sentence, columns)
        if sentence.source_lines and not sentence.words:
            return ""
        if self._format == "jsonl":
            return self._json(sentence, result)
        if self._format == "lines":
            return writing.as_line(sentence, *columns.values())
        if not sentence.words:
            self._left_out += 1
            return ""
        self._written += 1
        if self._format == writing.PAGE:
            return page.section(result, sentence.line, self._disputed)
        if self._format == "columns":
            return writing.as_columns(sentence, *columns.values())
        if self._format == "conllu":
            return writing.as_conllu(sentence, tags, tag_field(self._field), self._written, columns)
        return self._character_spans(sentence, result)

    def _own_lines(self, sentence: Sentence, columns: dict[str, list[str]]) -> str:
        layout, headings = self._reading.layout, self._reading.headings
        if layout is None and headings:
            named = {self._field if name == TAGS else name: tags for name, tags in columns.items()}
            return writing.retag_conllu_plus(sentence, headings, named)
        if layout is None:
            return writing.retag_conllu(sentence, [], tag_field(self._field), columns)
        text = writing.append_column(sentence, *columns.values(), in_quotes=layout.in_quotes)
        if not headings:
            return text
        if sentence.line == layout.heading_line:
            self._heading_row = text.rstrip("\r\n")
        last = sentence.source_lines[-1]  # Tables joined by `cat` repeat their headings.
        if last.lstrip(BOM).rstrip("\r\n") != self._heading_row:
            return text
        names = [f"predicted_{name}" for name in self._columns]
        return text.removesuffix(last) + writing.with_fields(
            last, names, layout.separator, layout.in_quotes
        )

    def _json(self, sentence: Sentence, result: TaggedSentence) -> str:
        if not self._is_gold:
            return writing.as_json(sentence, result.to_json())
        tags = [None if tag == UNKNOWN_TAG else tag for tag in result.tags]
        return writing.as_json(sentence, {"tokens": sentence.words, "tags": tags})

    def _character_spans(self, sentence: Sentence, result: TaggedSentence) -> str:
        """Of several columns of spans the last is taken, as entities come after chunks."""
        found = [result.spans, *(column.spans for column in result.columns.values())]
        last = next((spans for spans in reversed(found) if spans is not None), None)
        spans = None if last is None else [span_writing.ScoredSpan(*astuple(s)) for s in last]
        if self._format == "doccano":
            return writing.json_line(span_writing.as_doccano(sentence, spans))
        key = "annotations" if self._is_gold else "predictions"
        task = writing.json_line(span_writing.as_task(sentence, spans, key))
        return ("[\n" if self._written == 1 else ",\n") + task.rstrip("\n")
