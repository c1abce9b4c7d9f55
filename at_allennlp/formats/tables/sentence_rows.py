"""Tables with a sentence a row: its words in one field, and as many tags in another."""

from collections.abc import Iterator

from at_allennlp.errors import quoted, setting
from at_allennlp.formats.source import Source
from at_allennlp.formats.tables.columns import read_rows
from at_allennlp.formats.tables.layout import ColumnLayout
from at_allennlp.formats.tables.rows import head_rows, split_on_spaces, split_rows
from at_allennlp.sentence import UNKNOWN_TAG, Sentence, check_limits


def has_sentence_rows(source: Source, layout: ColumnLayout) -> bool:
    """Whether most rows have several words. Refuses those whose tags cannot be laid on them."""
    if layout.tag_index is None or layout.separator == " ":
        return False
    table = split_rows(head_rows(source), layout.separator, layout.in_quotes)
    cells = {
        number: (fields[layout.word_index], fields[layout.tag_index])
        for number, fields in table.items()
        if len(fields) >= layout.width and number > (layout.heading_line or 0)
    }
    lists = [number for number, (_, tags) in cells.items() if tags[:1] + tags[-1:] == "[]"]
    if 2 * len(lists) > len(cells):
        raise source.error(
            lists[0],
            f"the tags {quoted(cells[lists[0]][1])} are a list in one field of a table. Export the "
            "data as JSON or JSON lines instead.",
        )
    several = [w for w, tags in cells.values() if w.count(" ") > (0 if " " in tags else 1)]
    return 2 * len(several) > len(cells)


def read_sentence_rows(source: Source, layout: ColumnLayout, tagged: bool) -> Iterator[Sentence]:
    assert layout.tag_index is not None
    rows = read_rows(source, layout, tagged, inner_comments=True)
    for number, (_, fields) in enumerate(rows, 1):
        if not fields:
            continue
        words = split_on_spaces(fields[layout.word_index])
        tags = split_on_spaces(fields[layout.tag_index])
        check_limits(words, source.at(number))
        if len(tags) != len(words):
            if tagged and tags != [UNKNOWN_TAG]:
                raise source.error(
                    number,
                    f"each row is read as a sentence, but this one has {len(words)} words and "
                    f"{len(tags)} tags. Give each word one tag, with spaces between both, "
                    f"or check {setting('tag_column')}.",
                )
            tags = [UNKNOWN_TAG] * len(words)
        yield Sentence(words, [None if tag == UNKNOWN_TAG else tag for tag in tags], number)
