"""Running text as the sequence that the splitter labels."""

import unicodedata
from dataclasses import dataclass, field
from itertools import accumulate

import regex

# What stands before a character.
NOTHING, SPACE, PARAGRAPH = range(3)

_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}--\p{L}]"
# A soft hyphen or the like goes with the cluster before it, so that it cannot become a word.
_CHARACTER = regex.compile(rf"(?V1)\X(?:(?={_INVISIBLE})\X)*")
_IGNORED = regex.compile(rf"(?V1){_INVISIBLE}")
_APOSTROPHES = str.maketrans(dict.fromkeys("’‘ʼ", "'"))


def characters_of(run: str) -> list[str]:
    """The grapheme clusters of a text without spaces."""
    return list(run) if run.isascii() else _CHARACTER.findall(run)


def folded(text: str) -> str:
    """Composed, in lower case and with straight apostrophes: letter for letter with `composed`."""
    return "".join(letter.lower()[0] for letter in composed(text)).translate(_APOSTROPHES)


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", _IGNORED.sub("", text) or text)


@dataclass
class Characters:
    """Grapheme clusters, each with the gap before it, its offset and its line. None is a space."""

    texts: list[str] = field(default_factory=list)
    gaps: list[int] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.texts)

    def add(self, run: str, gap: int, start: int = 0, line: int = 0) -> None:
        texts = characters_of(run)
        self.gaps.append(gap if self.texts else PARAGRAPH)
        self.gaps += [NOTHING] * (len(texts) - 1)
        self.texts += texts
        self.starts += accumulate(map(len, texts[:-1]), initial=start)
        self.lines += [line] * len(texts)

    def drop(self, count: int) -> None:
        """Forget the first ones. The rest begin a paragraph."""
        for values in (self.texts, self.gaps, self.starts, self.lines):
            del values[:count]
        self.gaps[:1] = [PARAGRAPH] * bool(self.texts)

    def text(self, start: int, end: int) -> str:
        """Those characters, with one space for each gap."""
        if not any(self.gaps[start + 1 : end]):
            return "".join(self.texts[start:end])
        pairs = zip(self.gaps[start:end], self.texts[start:end])
        return "".join(" " * bool(gap) + text for gap, text in pairs).lstrip(" ")

    def offsets(self, start: int, end: int) -> tuple[int, int]:
        return self.starts[start], self.starts[end - 1] + len(self.texts[end - 1])
