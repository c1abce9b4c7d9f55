"""Measure Flair at the paper's sizes, UDPipe 1's perceptron, spaCy, or our export."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measuring import (
    Job,
    peak_megabytes,
    seconds_of,
    tag_file_with,
    tagging_figures,
    use_best_threads,
)
from peer_commands import Tag, load_spacy, load_udpipe


def measure_flair(job: Job) -> None:
    import flair
    import torch
    from flair.data import Corpus, Dictionary, Sentence
    from flair.datasets import ColumnDataset
    from flair.embeddings import CharacterEmbeddings, OneHotEmbeddings, StackedEmbeddings
    from flair.models import SequenceTagger
    from flair.trainers import ModelTrainer

    flair.device = torch.device("cpu")
    job.write_columns("train", path := job.scratch / "train.tsv", "\n", "\n\n")
    sentences = list(ColumnDataset(path, {0: "text", 1: "upos"}))
    corpus = Corpus(sentences, sample_missing_splits=False)
    characters = Dictionary()
    for character in sorted({c for sentence in sentences for word in sentence for c in word.text}):
        characters.add_item(character)
    words = OneHotEmbeddings.from_corpus(corpus, min_freq=1, embedding_length=64)
    embeddings = StackedEmbeddings([words, CharacterEmbeddings(characters, 30, 50)])
    labels = corpus.make_label_dictionary("upos")
    model = SequenceTagger(embeddings, labels, "upos", hidden_size=150, reproject_embeddings=False)
    startup = time.time() - job.launched

    def train(part: list[Any], epochs: int) -> float:
        trainer = ModelTrainer(model, Corpus(part, sample_missing_splits=False))
        settings = {"mini_batch_size": 10, "max_epochs": epochs, "embeddings_storage_mode": "none"}
        return seconds_of(lambda: trainer.train(job.scratch / "flair", **settings))

    def load() -> Callable[[], Any]:
        loaded = SequenceTagger.load(job.scratch / "flair" / "final-model.pt")

        def tag(batch: list[list[str]]) -> list[list[str]]:
            tagged = [Sentence(words) for words in batch]
            loaded.predict(tagged, mini_batch_size=64)
            return [[word.get_label("upos").value for word in sentence] for sentence in tagged]

        return lambda: tag_file_with(job, tag)

    job.report(
        startup_seconds=startup,
        training_threads=use_best_threads(lambda: train(sentences[:60], 1)),
        epoch_seconds=train(sentences, job.epochs) / job.epochs,
        peak_training_megabytes=peak_megabytes(),
        **tagging_figures(load),
    )


def measure_udpipe(job: Job) -> None:
    from ufal import udpipe

    reader, sentences = udpipe.InputFormat.newConlluInputFormat(), udpipe.Sentences()
    reader.setText((job.scratch / "train.conllu").read_text(encoding="utf-8"))
    while reader.nextSentence(sentence := udpipe.Sentence()):
        sentences.push_back(sentence)
    startup, path = time.time() - job.launched, job.scratch / "model.udpipe"
    unused = "".join(f";{verb}_{field}=0" for verb in ("use", "provide") for field in FIELDS)

    def train() -> None:
        options = "none", f"iterations={job.epochs}{unused}", "none"
        path.write_bytes(udpipe.Trainer.train("morphodita_parsito", sentences, [], *options))

    job.report(
        startup_seconds=startup,
        training_threads=1,
        epoch_seconds=seconds_of(train) / job.epochs,
        peak_training_megabytes=peak_megabytes(),
        **_tagging(job, lambda: load_udpipe(job.scratch)),
    )


def measure_spacy(job: Job) -> None:
    job.report(**_tagging(job, lambda: load_spacy(job.scratch)))


def load_export(scratch: Path) -> Tag:
    """The one that `commands.train_export` has left."""
    from at_allennlp import Tagger
    from at_allennlp.commands.file_tagging import tag_file

    tagger = Tagger.load(scratch / "export" / "tagger.zip")
    return lambda path: tag_file(tagger, path, scratch / "tagged.conllu")


def measure_export(job: Job) -> None:
    job.report(**_tagging(job, lambda: load_export(job.scratch)))


def _tagging(job: Job, load: Callable[[], Tag]) -> dict[str, float]:
    """As `tagging_figures`, for systems that choose their own threads."""
    loading, tagging = [], []
    for _ in range(3):
        started = time.perf_counter()
        tag = load()
        loaded = time.perf_counter()
        tag(job.scratch / "unseen.conllu")
        loading.append(loaded - started)
        tagging.append(time.perf_counter() - loaded)
    return {
        "tagging_seconds": statistics.median(tagging),
        "loading_seconds": statistics.median(loading),
    }


FIELDS = ("lemma", "xpostag", "feats")
MEASURES = {
    "flair": measure_flair,
    "udpipe": measure_udpipe,
    "spacy": measure_spacy,
    "export": measure_export,
}

if __name__ == "__main__":
    job = Job.from_arguments()
    MEASURES[job.system](job)
