"""What is sure about a text, whoever splits it: footnote marks, lists, speech, abbreviations.

Treebanks show too few of these for a splitter to learn, so it obeys these rulings too.
"""

from collections.abc import Container

import regex

_GAP = r"(?=\s)[^\S\n]*+\n?+[^\S\n]*+"  # within a paragraph
_CLOSING = r"[\p{Quotation_Mark}\p{Pe}]"
_MARK = r"\[(?:\p{L}{1,12} (?:\d+|needed|nécessaire)|[a-z]|\d{1,3}(?:[,–-] ?\d{1,3}){0,9})\]"
_RAISED = r"[¹²³⁰⁴-⁹†‡]"
# A raised digit after a short word may be a power, as in km².
_FOOTNOTES = regex.compile(
    rf"(?:{_MARK}|{_RAISED}(?<=(?:\p{{L}}{{4}}|\w[.,;:!?]{_CLOSING}?).){_RAISED}*)+"
)
_SIGNS_BEFORE = regex.compile(rf"(?r)(?:[,;:!?]|(?<!\.)\.|{_CLOSING}){{0,3}}")
_STOP_BEFORE = regex.compile(r"(?r)[.!?]\s+")
_ITEM = regex.compile(r"(?m)^[ \t]*+(\(?(?:\d{1,3}(?:\.\d+)*|[a-z]|[ivx]+)[.)]|[-*•‣▪◦])[ \t]+\S")
_SPEECH = regex.compile(
    rf"""(?x) [?!…] (?: (?:\p{{Quotation_Mark}}|\ [»›])+ {_GAP} (?:\p{{Pd}}\ )? | {_GAP} \p{{Pd}}\ )
    (?= \p{{Ll}} | (?:\p{{Lu}}\w*\.?\ ){{1,2}} (?:said|asked|cried|replied|shouted|whispered)[.,] )
    """
)
_SMILEY = regex.compile(r"[.!?] ?[:;=]-?[()DPO](?=\s|$)")
_STOP = regex.compile(
    rf"\.(?<=(?<![\w.'’])(?P<word>[\w.]{{0,12}}\w).)(?={_GAP}(?P<next>\w+)(?P<after>\W{{0,2}}\w?))"
)

# Abbreviations that a name or an example follows, and those that a number or a small letter does.
_NEVER_FINAL = frozenset(
    "Mr Mrs Ms Dr Prof Gen Col Capt Maj Adm Rev Sen Rep Gov Hon Pres e.g i.e a.k.a cf Cf vs viz "
    "P.S Mme MM Sra Srta Dra Dott dott Sig Avv Ing dhr mevr prof Doç bzw vgl Vgl ул проф им".split()
)
_SELDOM_FINAL = frozenset(
    "al approx art ca cap chap eq esp etc ext fig figs incl no para ref refs resp sec sect "
    "tab tel uu vol vols p abs env pág pag usw рис стр см".split()
)
_PAIR = regex.compile(r"(\p{L} \p{L}|(\p{Lu})\2 (\p{Lu})\3)\.")  # as `z. B.` and `EE. UU.`
_CONSONANTS = regex.compile(r"(?i)[b-df-hj-np-tvxzбвгджзклмнпрстфхцчшщ]{2,4}")
_SHORT_WORD = 3  # letters


class Rulings:
    """`words` and `sentences` say, for some places in the text, whether one ends there.

    `abbreviations` are the places of stops that belong to their words. `starters` are the words
    that are no names, in lower case, so that with a capital they begin a sentence.
    """

    def __init__(self, text: str, starters: Container[str] = ()) -> None:
        self.words: dict[int, bool] = {}
        self.sentences: dict[int, bool] = {}
        self.abbreviations: list[int] = []
        self._text, self._starters = text, starters
        self._rule_on_lists()
        for stop in _STOP.finditer(text):
            self._rule_on_stop(stop)
        for speech in _SPEECH.finditer(text):
            self._go_on(*speech.span())
        for smiley in _SMILEY.finditer(text):
            self._go_on(smiley.start(), smiley.end() - 1)
            self.sentences[smiley.end()] = True
        for marks in _FOOTNOTES.finditer(text):
            self._rule_on_footnotes(*marks.span())

    def _go_on(self, start: int, end: int) -> None:
        self.sentences.update(dict.fromkeys(range(start + 1, end + 1), False))

    def _rule_on_lists(self) -> None:
        """Wrapped text may also have a number and a stop at a line's start."""
        last_end = 0
        style = ""  # of the paragraph's last item
        for item in _ITEM.finditer(self._text):
            between = self._text[last_end : item.start()]
            before = between.rstrip()
            own_style = regex.sub(r"\w+", "", item[1])
            is_next = own_style == style and not regex.search(r"\n\s*\n", between)
            is_set_off = between.count("\n", len(before)) > 1 or before[-1:] in ".:;!?"
            if is_next or is_set_off or item[1] in ("1.", "1)", "•"):
                self.sentences[last_end + len(before)] = True
                self._go_on(*item.span(1))
                style = own_style
            last_end = item.end(1)

    def _rule_on_stop(self, stop: regex.Match) -> None:
        word, following, after = stop["word"], stop["next"], stop["after"]
        place = stop.start()
        is_starter = following[0].isupper() and following.lower() in self._starters
        if stop.end() in self.sentences:
            return
        if _is_abbreviation(word, following, after, is_starter):
            self.abbreviations.append(place)
            self.sentences[place + 1] = False
        elif word.isdecimal():
            if len(word) == 4 and following[0].isupper():  # a year, and no ordinal
                self.words[place] = True
            elif self._begins_sentence(stop.start("word")) and len(word) <= 2:  # an item's number
                self.sentences[place + 1] = False
        elif is_starter and after[:1] != "." and not (len(word) == 1 and after[-1:].isupper()):
            self.sentences[place + 1] = True
            if len(word) == 1 and word.isupper():
                self.words[place] = True

    def _begins_sentence(self, place: int) -> bool:
        before = _STOP_BEFORE.match(self._text, 0, place)
        return bool(before) and self.sentences.get(before.start() + 1, True)

    def _rule_on_footnotes(self, start: int, end: int) -> None:
        """The marks are words of their own, and a sentence that ends before them takes them in."""
        text = self._text
        self.words[end] = True
        if not text[start - 1 : start].strip():
            return
        signs = _SIGNS_BEFORE.match(text, 0, start)
        brackets = [place for place in range(start, end) if text[place] in "[]"]
        cuts = [*range(signs.start(), start + 1), *brackets, *(place + 1 for place in brackets)]
        self.words.update(dict.fromkeys(cuts, True))
        self._go_on(signs.start() - 1, end - 1)
        following = text[end : end + 3].lstrip()[:1]
        if following.islower():
            self.sentences[end] = False
        elif text[end : end + 1].isspace() and regex.search("[.!?]", signs[0]):
            self.sentences[end] = True


def _is_abbreviation(word: str, following: str, after: str, is_starter: bool) -> bool:
    """Whether the sentence goes on after the word's stop."""
    if word in _NEVER_FINAL or _PAIR.fullmatch(f"{word} {following}{after[:1]}"):
        return True
    has_no_vowel = bool(_CONSONANTS.fullmatch(word)) and not word.isupper()
    if following[0].isupper():  # as in `Sgt. Quill`
        return has_no_vowel and word.istitle() and not is_starter and len(following) > _SHORT_WORD
    is_label = word.istitle() and len(word) <= _SHORT_WORD and following[0].isdecimal()
    is_known = has_no_vowel or is_label or word.lower() in _SELDOM_FINAL
    return is_known and (following[0].islower() or following[0].isdecimal())
