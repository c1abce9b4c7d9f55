"""`at-allennlp convert INPUT` writes a file's words and tags in another format."""

import argparse
import logging
from pathlib import Path

from at_allennlp.commands.input_flags import add_input_flags, add_splitting_flags, read_options
from at_allennlp.decoding.results import TaggedSentence, TaggedSpan
from at_allennlp.errors import InputError
from at_allennlp.formats.conllu.lines import field_for_labels
from at_allennlp.formats.conllu.plus import tag_index_among
from at_allennlp.formats.destination import check_destination, open_destination
from at_allennlp.formats.documents import sentences_in
from at_allennlp.formats.labels.file_labels import FileLabels, warn_of_ill_formed
from at_allennlp.formats.labels.schemes import OUTSIDE, SCHEMES, convert, extract_spans
from at_allennlp.formats.options import Reading, ReadOptions, TagUse
from at_allennlp.formats.reading import BY_EXTENSION, open_reading
from at_allennlp.formats.source import STANDARD_STREAM, open_source
from at_allennlp.formats.writing import JSON_FORMATS, OUTPUT_FORMATS, SPAN_FORMATS
from at_allennlp.runtime.writer import Writer
from at_allennlp.sentence import UNKNOWN_TAG, Sentence

logger = logging.getLogger(__name__)


def add_parser(subparsers: argparse._SubParsersAction) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        "convert",
        help="Write a file's words and tags in another format.",
        description="Read any input format, and write its words and one column of tags in UTF-8. "
        "No model is needed.",
    )
    add = parser.add_argument
    add("input", metavar="INPUT", help="a file, or - for standard input")
    add("-o", "--output", default=STANDARD_STREAM, help="a file; by default standard output")
    add(
        "--output-format",
        choices=OUTPUT_FORMATS,
        help="by default conllu for a .conllu output, jsonl for .jsonl and .json, else columns",
    )
    add("--output-scheme", choices=SCHEMES, default="IOB2", help="for spans; by default IOB2")
    add_input_flags(parser, scheme=True)
    add_splitting_flags(parser, has_model=False)
    parser.set_defaults(func=_convert)
    return parser


def _convert(args: argparse.Namespace) -> None:
    options = read_options(args, TagUse.KEPT)
    check_destination(args.output, args.input)
    format = args.output_format or _format_for(args.output)
    with open_source(args.input, args.encoding) as source:
        reading = open_reading(source, args.format, options)
        sentences = list(reading.sentences)  # Only the whole file shows what its labels are.
    if not any(sentence.words for sentence in sentences):
        raise InputError(f"{source.name}: there is no sentence in it. Check the path.")
    labels = FileLabels(source.name)
    for sentence in sentences:
        labels.add(sentence.tags, sentence.line_of)
    labels.settle(args.scheme)
    if labels.scheme:
        warn_of_ill_formed(source.name, [(s.line, s.tags) for s in sentences], labels.scheme)
    if format in SPAN_FORMATS:
        _check_spans(sentences, labels, format)
    if format not in JSON_FORMATS:
        sentences = [each for document in sentences for each in sentences_in(document)]

    in_place = format == reading.format == "conllu"
    field = _own_field(reading, options) if in_place else field_for_labels(labels.counts)
    writer = Writer(source, reading, format, field, in_place=in_place, is_gold=True)
    results = [_result(sentence, labels.scheme and args.output_scheme) for sentence in sentences]
    with open_destination(args.output) as output:
        writer.write(output, sentences, results)
        writer.finish(output)


def _format_for(path: str) -> str:
    named = BY_EXTENSION.get(Path(path).suffix.lower())
    if named == "csv":
        logger.warning("%s is written as columns, with tabs between them.", path)
    return named if named in OUTPUT_FORMATS else "columns"


def _own_field(reading: Reading, options: ReadOptions) -> str:
    if not reading.headings:
        return str(options.tag_column or "upos")
    index = tag_index_among(list(reading.headings), options)
    return "upos" if index is None else reading.headings[index]


def _check_spans(sentences: list[Sentence], labels: FileLabels, format: str) -> None:
    if not labels.scheme and labels.counts.keys() - {OUTSIDE}:
        raise InputError(
            f"{labels.name}: {format} holds spans, and these tags are read as plain ones. Use "
            "--output-format jsonl, or --scheme IO if each run of one label is a span."
        )
    partial = [each for each in sentences if None in each.tags and any(each.tags)]
    if partial:
        logger.warning(
            "%s, line %d: %s cannot mark a tag as unknown, so such words are outside all spans. "
            "Sentences with one: %d.",
            labels.name,
            partial[0].line,
            format,
            len(partial),
        )


def _result(sentence: Sentence, scheme: str | None) -> TaggedSentence:
    tags = [tag or UNKNOWN_TAG for tag in convert(sentence.tags, scheme)]
    if not any(sentence.tags):
        return TaggedSentence(sentence.words, tags)
    spans = [TaggedSpan(*span, probability=None) for span in extract_spans(sentence.tags)]
    return TaggedSentence(sentence.words, tags, spans=spans)
