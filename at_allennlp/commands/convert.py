"""`at-allennlp convert INPUT` writes a file's words and tags in another format."""

import argparse
import logging
from dataclasses import replace

from at_allennlp.commands.input_flags import add_input_flags, add_splitting_flags, read_options
from at_allennlp.decoding.results import TaggedSentence, TaggedSpan
from at_allennlp.errors import InputError
from at_allennlp.formats.conllu.lines import field_for_labels
from at_allennlp.formats.destination import check_destination
from at_allennlp.formats.labels.file_labels import FileLabels, settled_labels, warn_of_ill_formed
from at_allennlp.formats.labels.schemes import OUTSIDE, SCHEMES, convert, extract_spans
from at_allennlp.formats.options import TagUse
from at_allennlp.formats.passages import sentences_in
from at_allennlp.formats.reading import open_reading
from at_allennlp.formats.source import STANDARD_STREAM
from at_allennlp.runtime.writer import OUTPUTS, Writer, named_output
from at_allennlp.sentence import UNKNOWN_TAG, Sentence

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Read any input format, and write its words and one column of tags in UTF-8. "
        "No model is needed."
    )
    add = parser.add_argument
    add("input", metavar="INPUT", help="a file, or - for standard input")
    add("-o", "--output", default=STANDARD_STREAM, help="a file; by default standard output")
    add(
        "--output-format",
        choices=OUTPUTS,
        help="by default what the output's extension says, or else columns",
    )
    add("--output-scheme", choices=SCHEMES, default="IOB2", help="for spans; by default IOB2")
    add_input_flags(parser, scheme=True)
    add_splitting_flags(parser, has_model=False)


def execute(args: argparse.Namespace) -> None:
    options = replace(read_options(args, TagUse.KEPT), whole_texts=True)
    check_destination(args.output, args.input)
    format = named_output(args.output_format, args.output, "columns")
    with open_reading(args.input, options) as reading:
        sentences = list(reading.sentences)  # Only the whole file shows what its labels are.
    name = reading.source.name
    if not any(sentence.words for sentence in sentences):
        raise InputError(f"{name}: there is no sentence in it. Check the path.")
    labels = settled_labels(name, sentences, args.scheme)
    if labels.scheme:
        warn_of_ill_formed(name, [(each.line, each.tags) for each in sentences], labels.scheme)
    if OUTPUTS[format].needs_spans:
        _check_spans(sentences, labels, format)
    if not OUTPUTS[format].is_unicode:
        sentences = [each for document in sentences for each in sentences_in(document)]

    in_place = format == reading.format == "conllu"
    field = reading.tag_field if in_place else field_for_labels(labels.counts)
    scheme = labels.scheme and args.output_scheme
    results = [(sentence, _result(sentence, scheme)) for sentence in sentences]
    Writer(reading, format, field, in_place, is_gold=True).write(args.output, [results])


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
