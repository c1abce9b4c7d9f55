"""What every reader returns, and the limits on its size."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from at_allennlp.errors import InputError, quoted

MAX_SENTENCE_WORDS = 10_000
MAX_WORD_CHARACTERS = 10_000
MAX_STRAY_LINES = 1_000  # Blank lines and comments go with the next sentence, up to this many.
UNKNOWN_TAG = "_"
# The column of a file that is read for one column alone, and three whose names have a meaning.
TAGS, FEATURES, LEMMAS, ARCS = "tags", "feats", "lemma", "arcs"


class Multiword(NamedTuple):
    """Words `start` to `end` are written as the one token `form`, as `de le` is as `du`."""

    start: int
    end: int  # exclusive
    form: str


@dataclass(slots=True)
class Sentence:
    """Words as the user spelled them, their tags (None: unknown) and the first word's line.

    `columns` has the columns that were asked for by name, and `tags` is then the first of them.
    The other fields let a writer give back what it does not change.
    """

    words: list[str]
    tags: list[str | None]
    line: int = 0
    # CoNLL-U and columns: the lines verbatim, and the index in them of each word's line.
    source_lines: Sequence[str] = field(default=(), compare=False, repr=False)
    word_rows: Sequence[int] = field(default=(), compare=False, repr=False)
    # Tokenised text: each word's start and end, in characters.
    offsets: list[tuple[int, int]] | None = field(default=None, compare=False, repr=False)
    # JSON: the whole object.
    record: dict[str, Any] | None = field(default=None, compare=False, repr=False)
    # Tables that are read for named columns: each word's row, split.
    fields: Sequence[list[str]] = field(default=(), compare=False, repr=False)
    columns: dict[str, list[str | None]] = field(default_factory=dict, compare=False)
    # JSON with a text: the string that `offsets` count in.
    text: str | None = field(default=None, compare=False, repr=False)
    # Text that a learned splitter has split.
    multiwords: Sequence[Multiword] = field(default=(), compare=False, repr=False)
    # CoNLL-U that has no UPOS, so that the tags were taken from XPOS unasked.
    from_xpos: bool = field(default=False, compare=False, repr=False)
    starts_document: bool = field(default=False, compare=False, repr=False)
    # Running text: no space comes between this sentence and the next.
    touches_next: bool = field(default=False, compare=False, repr=False)
    # A whole text: the first word of each of its sentences. One of those sentences: that text.
    starts: Sequence[int] = field(default=(), compare=False, repr=False)
    document: "Sentence | None" = field(default=None, compare=False, repr=False)

    def tokens(self) -> Iterator[Multiword]:
        """All of them as they were written, also those of one word."""
        multiwords = {each.start: each for each in self.multiwords}
        start = 0
        while start < len(self.words):
            token = multiwords.get(start) or Multiword(start, start + 1, self.words[start])
            yield token
            start = token.end

    def line_of(self, position: int) -> int:
        """The line of one of its words."""
        return self.line + (self.word_rows[position] - self.word_rows[0] if self.word_rows else 0)


def known_tags(values: Iterable[str]) -> list[str | None]:
    return [value if value and value != UNKNOWN_TAG else None for value in values]


def split_arc(arc: str) -> tuple[int, str]:
    """A value of the column `arcs` is a word's HEAD and DEPREL, as in `3:nsubj:pass`."""
    head, _, relation = arc.partition(":")
    return int(head), relation


def check_limits(words: Sequence[str], where: str) -> None:
    """Refuse a sentence or a word so long that the input was surely split wrongly."""
    if len(words) > MAX_SENTENCE_WORDS:
        raise InputError(
            f"{where}: the sentence has more than {MAX_SENTENCE_WORDS:,} words, the limit. "
            "Split it; in CoNLL-U and column files a blank line ends a sentence."
        )
    # One join costs far less than a length for each word, and nearly always settles it.
    if len("".join(words)) > MAX_WORD_CHARACTERS:
        for position, word in enumerate(words, 1):
            if len(word) > MAX_WORD_CHARACTERS:
                raise InputError(
                    f"{where}: word {position}, {quoted(word)}, has more than "
                    f"{MAX_WORD_CHARACTERS:,} characters, the limit. Shorten or remove it."
                )
