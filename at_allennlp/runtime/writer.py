"""Writing a stream of tagged sentences in one of the output formats."""

import codecs
import logging
from typing import IO

from at_allennlp.core.results import TaggedSentence
from at_allennlp.errors import InputError, quoted
from at_allennlp.formats import writing
from at_allennlp.formats.sentence import Sentence
from at_allennlp.formats.source import Source

logger = logging.getLogger(__name__)


class Writer:
    """Turns results into the output's bytes."""

    def __init__(self, source: Source, input_format: str, format: str, tag_index: int) -> None:
        self._source = source
        self._format = format
        self._tag_index = tag_index
        self._in_place = format == input_format and format in ("conllu", "columns")
        self._bom_due = self._in_place
        self._written = self._left_out = 0
        self._encoder = (
            codecs.getincrementalencoder("utf-8")("backslashreplace")
            if format == "jsonl"
            else codecs.getincrementalencoder(source.encoding)()
        )

    def write(
        self, output: IO[bytes], sentences: list[Sentence], results: list[TaggedSentence]
    ) -> None:
        texts = [self._source.bom if self._bom_due else ""]
        self._bom_due = False
        for sentence, result in zip(sentences, results, strict=True):
            try:
                texts.append(self._text(sentence, result))
            except InputError as error:
                raise self._source.error(sentence.line, str(error)) from None
        try:
            output.write(self._encoder.encode("".join(texts)))
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self._source.name}: the output holds {quoted(error.object[error.start])}, which "
                f"{self._source.encoding} lacks. Convert the input to UTF-8, or use "
                "--output-format jsonl."
            ) from None
        output.flush()

    def finish(self, output: IO[bytes]) -> None:
        self.write(output, [], [])  # A file may hold nothing but its byte-order mark.
        if self._left_out:
            logger.warning(
                "Empty sentences left out, as %s cannot hold them: %d. jsonl keeps them.",
                self._format,
                self._left_out,
            )

    def _text(self, sentence: Sentence, result: TaggedSentence) -> str:
        tags = result.tags
        columns = {name: column.tags for name, column in result.columns.items()}
        others = list(columns.values())[1:]
        if self._in_place:
            if self._format == "conllu":
                return writing.retag_conllu(sentence, tags, self._tag_index, columns)
            return writing.append_column(sentence, tags, *others)
        if sentence.source_lines and not sentence.words:
            return ""
        if self._format == "jsonl":
            return writing.as_json(sentence, result.to_json())
        if self._format == "lines":
            return writing.as_line(sentence, tags, *others)
        if not sentence.words:
            self._left_out += 1
            return ""
        if self._format == "columns":
            return writing.as_columns(sentence, tags, *others)
        self._written += 1
        return writing.as_conllu(sentence, tags, self._tag_index, self._written, columns)
