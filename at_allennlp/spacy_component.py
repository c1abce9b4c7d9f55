"""A spaCy component, `at_allennlp`. spaCy imports this module by its entry point."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from traceback import walk_stack
from typing import Any, Optional

import numpy
from more_itertools import constrained_batches
from spacy.language import Language
from spacy.tokens import Doc, Span, Token

from at_allennlp.decoding.results import TaggedSentence
from at_allennlp.errors import InputError
from at_allennlp.files import replacing
from at_allennlp.formats.conllu.lines import UNIVERSAL_TAGS
from at_allennlp.runtime.tagger import BATCH_WORDS, conllu_field
from at_allennlp.sentence import ARCS, FEATURES, LEMMAS, TAGS
from at_allennlp.splitting.rules.sentences import sentence_ends
from at_allennlp.tagger import Tagger

_MODEL = "model"  # its file in a saved pipeline


@Language.factory("at_allennlp", default_config={"model": None})
def make_component(nlp: Language, name: str, model: Optional[str]) -> "Component":
    if model is None:
        raise InputError('Name the model: add_pipe("at_allennlp", config={"model": "tagger.zip"})')
    component = Component(model)
    # A saved pipeline is about to bring its own model, and only the caller tells the two apart.
    if all(frame.f_code.co_name != "from_config" for frame, _ in walk_stack(None)):
        component.tagger  # noqa: B018 (A wrong path is reported at once.)
    return component


class Component:
    """Tags each `Doc`. The model is saved and pickled with the pipeline."""

    def __init__(self, model: str) -> None:
        self._model = model

    @cached_property
    def tagger(self) -> Tagger:
        return Tagger.load(self._model)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 128) -> Iterator[Doc]:
        return DocTagger(self.tagger).pipe(docs, batch_size)

    def to_bytes(self, exclude: Sequence[str] = ()) -> bytes:
        assert self.tagger.stored
        return self.tagger.stored.content()

    def from_bytes(self, content: bytes, exclude: Sequence[str] = ()) -> "Component":
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            Path(folder, _MODEL).write_bytes(content)
            return self.from_disk(Path(folder))

    def to_disk(self, folder: Path, exclude: Sequence[str] = ()) -> None:
        folder.mkdir(exist_ok=True)
        with replacing(folder / _MODEL) as partial:
            partial.write_bytes(self.to_bytes())

    def from_disk(self, folder: Path, exclude: Sequence[str] = ()) -> "Component":
        # Earlier releases saved no folder, but only the path in the pipeline's config.
        self.tagger = Tagger.load(folder / _MODEL if folder.exists() else self._model)
        return self


class DocTagger:
    """Sets on a `Doc` what the model predicts: tags, morphology, lemmas, trees or entities."""

    def __init__(self, tagger: Tagger) -> None:
        self._tagger = tagger
        columns = tagger.network.record.columns
        # Of several columns of spans the last is taken, as entities come after chunks.
        self._entities = next((column.name for column in reversed(columns) if column.scheme), None)
        plain = [column.name for column in columns if column.scheme is None]
        fields = {name: conllu_field(tagger.network) if name == TAGS else name for name in plain}
        self._columns = {field: name for name, field in fields.items()}
        others = [name for name in plain if name not in (FEATURES, LEMMAS, ARCS)]
        self._tag_column = self._columns.get("xpos", others[0] if others else None)

    def pipe(self, docs: Iterable[Doc], batch_size: int) -> Iterator[Doc]:
        """spaCy's work on the next documents overlaps the model's on these."""
        waiting: deque[list[tuple[Doc, list[list[Token]]]]] = deque()

        def words_of(batch: Sequence[Doc]) -> list[list[str]]:
            waiting.append([(doc, _sentences(doc)) for doc in batch])
            return [[token.text for token in each] for _, own in waiting[-1] for each in own]

        batches = constrained_batches(docs, BATCH_WORDS, batch_size, strict=False)
        for found in self._tagger.tag_batches(map(words_of, batches), confidences=False):
            results = iter(found)
            for doc, sentences in waiting.popleft():
                self._annotate(doc, list(zip(sentences, results)))
                yield doc

    def _annotate(self, doc: Doc, tagged: Sequence[tuple[list[Token], TaggedSentence]]) -> None:
        entities = []
        for tokens, result in tagged:
            for token, value in _pairs(tokens, result, self._tag_column):
                token.tag_ = value
            for token, value in _pairs(tokens, result, self._columns.get("upos")):
                token.pos_ = value if value in UNIVERSAL_TAGS else ""  # spaCy refuses any other.
            for token, value in _pairs(tokens, result, self._columns.get(FEATURES)):
                token.set_morph(value)
            for token, value in _pairs(tokens, result, self._columns.get(LEMMAS)):
                token.lemma_ = value
            for span in (self._entities and result.columns[self._entities].spans) or ():
                first, last = tokens[span.start], tokens[span.end - 1]
                entities.append(Span(doc, first.i, last.i + 1, span.label))
        if self._entities:
            doc.set_ents(entities)
        if ARCS in self._columns and any(tokens for tokens, _ in tagged):
            _set_trees(doc, tagged)


def _set_trees(doc: Doc, tagged: Sequence[tuple[list[Token], TaggedSentence]]) -> None:
    """In spaCy's way: a root heads itself as ROOT, and a blank token hangs from a neighbour."""
    first = next(token.i for token in doc if not token.is_space)
    arcs = [(token.i - 1 if token.i > first else first, "dep") for token in doc]
    for tokens, result in tagged:
        for token, head, relation in zip(tokens, result.heads or (), result.deprels or ()):
            arcs[token.i] = (tokens[head - 1].i, relation) if head else (token.i, "ROOT")
    offsets = numpy.array([head - place for place, (head, _) in enumerate(arcs)])
    labels = numpy.array([doc.vocab.strings.add(relation) for _, relation in arcs], numpy.uint64)
    doc.from_array(["HEAD", "DEP"], numpy.column_stack([offsets.astype(numpy.uint64), labels]))


def _pairs(
    tokens: list[Token], result: TaggedSentence, column: Optional[str]
) -> Iterable[tuple[Any, str]]:
    return zip(tokens, result.columns[column].tags) if column else ()


def _sentences(doc: Doc) -> list[list[Token]]:
    """Those of an earlier component, or else by our rules. spaCy's blank tokens are no words."""
    if doc.has_annotation("SENT_START"):
        return [[token for token in sentence if not token.is_space] for sentence in doc.sents]
    tokens = [token for token in doc if not token.is_space]
    ends = sentence_ends(doc.text, [(token.idx, token.idx + len(token)) for token in tokens])
    return [tokens[start:end] for start, end in pairwise([0, *ends])]
