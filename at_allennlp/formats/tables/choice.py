"""Which columns hold the words and the tags.

A flag decides, or else a heading, or else CoNLL's custom. Where custom looks wrong, we ask.
"""

import logging
from collections.abc import Collection, Sequence

from at_allennlp.errors import InputError, setting
from at_allennlp.formats.options import ColumnName, ReadOptions, TagUse
from at_allennlp.formats.tables.headings import (
    column_index,
    index_of,
    is_name,
    is_number,
    listed,
    look_like_sentence_ids,
    look_like_tags,
    look_nested,
    sentence_headings,
    tag_headings,
    why_not_words,
    word_headings,
)

logger = logging.getLogger(__name__)
ColumnValues = Sequence[Sequence[str]]  # the first rows' values, by column
_BOTH = "--word-column and --tag-column (`word_column` and `tag_column` in a config)"


def choose_columns(
    columns: ColumnValues, headings: Sequence[str], options: ReadOptions, numbered: bool, row: str
) -> tuple[int, int | None, list[int]]:
    """The indices of the words, the tags and the sentence ids. `row` is shown in messages."""
    word = column_index(options.word_column, headings, "word_column")
    tag = column_index(options.tag_column, headings, "tag_column")
    sentence = column_index(options.sentence_column, headings, "sentence_column")
    width = len(columns)
    needed = 1 + max(word or 0, tag or 0, sentence or 0, options.needs_tags)
    if width < needed:
        raise InputError(
            f"{row} has {width} column{'s' * (width > 1)}, but {needed} are needed. Separate the "
            f"word and its tag by a tab or a space, and check {_BOTH}. For word/TAG, use --format "
            "lines."
        )
    ids = sentence_headings(headings) if sentence is None else [sentence]
    has_no_words = not word_headings(headings) and not any(is_number(columns[i][0]) for i in ids)
    if width == 2 and sentence is None and has_no_words:
        ids = []  # Beside tags alone, `sentence` heads the words.
    ids = [index for index in ids if index not in (word, tag)]
    taken = {*ids, *([0] if numbered else [])}
    if word is None:
        word = _word_index(columns, headings, options, taken, tag, row)
    if word == tag or (options.needs_tags and tag is None and word == width - 1 and not headings):
        raise InputError(f"column {word + 1} cannot be both word and tag. Set {_BOTH}.")
    if tag is None:
        tag = choose_tag_index(columns, headings, options, word, taken, row)
    return word, tag, ids


def _word_index(
    columns: ColumnValues,
    headings: Sequence[str],
    options: ReadOptions,
    taken: Collection[int],
    tag: int | None,
    row: str,
) -> int:
    usual = _usual_index(options.trained.word_column if options.trained else None, headings)
    named = [index for index in word_headings(headings) if index != tag]
    if named and usual not in named:
        return named[0]
    if usual and usual < len(columns) and not look_like_tags(columns[usual]):
        return usual
    if len(columns) == 2 and tag is not None:
        return 1 - tag
    word = next((index for index in range(len(columns)) if index not in taken), 0)
    values, others = columns[word], columns[word + 1 :]
    starts_counting = len(others) > 1 and list(values[:2]) == ["1", "2"]
    has_only_tags_after = all(map(look_like_tags, others)) and not starts_counting
    if word == 0 and has_only_tags_after and all(values):
        return word
    cause = why_not_words(values, others) if others else None
    if cause is None:
        return word
    example = ", as in --word-column 2 --tag-column 1" if len(columns) == 2 else ""
    if look_like_sentence_ids(values):
        example = f", and if it numbers the sentences, add --sentence-column {word + 1}"
    raise InputError(
        f"column {word + 1}, where the word is expected, {cause}: {row}. To say where the words "
        f"and tags are, set {_BOTH}{example}. Columns count from 1."
    )


def choose_tag_index(
    columns: ColumnValues,
    headings: Sequence[str],
    options: ReadOptions,
    word: int,
    taken: Collection[int],
    row: str,
) -> int | None:
    """None for a file without tags, or one whose tags are in doubt and not needed."""
    free = [index for index in range(len(columns)) if index != word and index not in taken]
    if headings:
        candidates = [index for index in tag_headings(headings) if index in free] or free
    else:
        candidates = _by_custom(columns, word, [index for index in free if index > word])
    if len(candidates) == 1:
        last = columns[candidates[0]]
        candidates[:0] = [index for index in free if look_nested(last, columns[index])]
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        if options.needs_tags:
            raise InputError(f"no column of {row} is left for the tags. Add one, or set {_BOTH}.")
        return None
    if headings:
        choices = listed([headings[index] for index in candidates])
    else:
        choices = ", ".join(str(index + 1) for index in candidates) + f" of {row}"
    doubt = f"the columns {choices} could hold the tags. Say which with {setting('tag_column')}."
    if options.keeps_tags:
        raise InputError(f"any of {doubt}")
    if options.tag_use is TagUse.SHOWN:
        logger.warning("Any of %s", doubt)
    return None


def _by_custom(columns: ColumnValues, word: int, after: list[int]) -> list[int]:
    """The last column holds the tags in CoNLL's layout, but elsewhere lemmas, scores or remarks."""
    if len(after) < 2 or word > 0:
        return after
    *between, last = (columns[index] for index in after)
    rivals = [column for column in between if look_like_tags(column)]
    is_constant = len(last) > 3 and len(set(last)) == 1 and last[0] not in ("O", "o", "0")
    if is_constant and any(len(set(column)) > 1 for column in rivals):
        return after
    return after[-1:] if look_like_tags(last) or not rivals else after


def find_unnamed_ids(
    columns: ColumnValues,
    headings: Sequence[str],
    options: ReadOptions,
    used: Collection[int | None],
) -> list[int]:
    """For a table with no blank rows, which would otherwise be read as one long sentence."""
    found = [
        index
        for index, values in enumerate(columns)
        if index not in used and look_like_sentence_ids(values)
    ]
    if not found:
        return []
    usual = _usual_index(options.trained.sentence_column if options.trained else None, headings)
    if usual is not None and usual in found:
        return [usual]
    raise InputError(
        f"no blank lines separate the sentences, and column {found[-1] + 1} seems to number them. "
        f"If so, add --sentence-column {found[-1] + 1} (`sentence_column` in a config). If not, "
        "put a blank line after each sentence."
    )


def _usual_index(choice: ColumnName, headings: Sequence[str]) -> int | None:
    if choice is None:
        return None
    return index_of(str(choice), headings) if is_name(choice) else int(choice) - 1
