"""Tag a CoNLL-U file with a peer, importing nothing else. Arguments: system, scratch, file."""

import sys
from collections.abc import Callable
from pathlib import Path

Tag = Callable[[Path], object]


def load_udpipe(scratch: Path) -> Tag:
    from ufal import udpipe

    model = udpipe.Model.load(str(scratch / "model.udpipe"))

    def tag(path: Path) -> None:
        pipeline = udpipe.Pipeline(model, "conllu", "", "none", "conllu")
        text = pipeline.process(path.read_text(encoding="utf-8"))
        (scratch / "tagged.conllu").write_text(text, encoding="utf-8")

    return tag


def load_spacy(scratch: Path) -> Tag:
    """The smallest French pipeline that is installed, with its tagging alone."""
    import spacy
    from spacy.tokens import Doc

    from at_allennlp.formats.reading import read_sentences

    name = next(filter(spacy.util.is_package, ["fr_core_news_sm", "fr_core_news_md"]))
    nlp = spacy.load(name, exclude=["parser", "senter", "attribute_ruler", "lemmatizer", "ner"])

    def tag(path: Path) -> None:
        docs = nlp.pipe(Doc(nlp.vocab, sentence.words) for sentence in read_sentences(path))
        with (scratch / "tagged.tsv").open("w", encoding="utf-8") as file:
            for doc in docs:
                file.write("".join(f"{word.text}\t{word.pos_}\n" for word in doc) + "\n")

    return tag


if __name__ == "__main__":
    system, scratch, path = sys.argv[1:]
    {"udpipe": load_udpipe, "spacy": load_spacy}[system](Path(scratch))(Path(path))
