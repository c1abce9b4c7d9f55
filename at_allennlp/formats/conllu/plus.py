"""CoNLL-U Plus: CoNLL-U with the columns that its first line names."""

from conllu.parser import DEFAULT_FIELDS

from at_allennlp.errors import InputError, setting
from at_allennlp.formats.conllu.lines import TAG_FIELDS, declared_fields, read_conllu, read_fields
from at_allennlp.formats.options import Reading, ReadOptions
from at_allennlp.formats.source import Source
from at_allennlp.formats.tables.headings import column_index, index_of, listed
from at_allennlp.formats.tables.rows import first_line


def is_conllu_plus(source: Source) -> bool:
    return bool(declared_fields(first_line(source)))


def open_conllu(source: Source, options: ReadOptions) -> Reading:
    """Plain CoNLL-U, unless the file declares its columns."""
    headings = declared_fields(first_line(source))
    if not headings:
        if str(options.word_column or 2).lower() not in ("2", "form"):
            raise InputError(
                f"{source.name} is read as conllu, which has no choice of word column. Drop "
                f"{setting('word_column')}, or use --format columns."
            )
        return Reading("conllu", read_conllu(source, options.tag_column, options.keeps_tags))
    try:
        word = column_index(options.word_column or "FORM", headings, "word_column") or 0
        tag = tag_index_among(headings, options)
        if max(word, tag or 0) >= len(headings):
            raise InputError(
                f"the file has {len(headings)} columns. Choose among {listed(headings)} with "
                "--word-column and --tag-column (`word_column` and `tag_column` in a config)."
            )
    except InputError as error:
        raise source.error(1, str(error)) from None
    names = [heading.lower() for heading in headings]
    sentences = read_fields(source, names, word, tag, options.keeps_tags)
    return Reading("conllu", sentences, headings=headings)


def tag_index_among(headings: list[str], options: ReadOptions) -> int | None:
    """By default UPOS, as in CoNLL-U; or else the one other column that could hold tags."""
    if options.tag_column is not None:
        return column_index(options.tag_column, headings, "tag_column")
    if (upos := index_of("upos", headings)) is not None:
        return upos
    other_fields = set(DEFAULT_FIELDS) - set(TAG_FIELDS)
    candidates = [name for name in headings if name.lower() not in other_fields]
    if len(candidates) == 1:
        return headings.index(candidates[0])
    if options.needs_tags or (candidates and options.keeps_tags):
        raise InputError(
            f"this CoNLL-U Plus has no UPOS. Say which of {listed(candidates or headings)} holds "
            f"the tags, with {setting('tag_column')}."
        )
    return None
