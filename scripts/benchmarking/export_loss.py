"""Export each run's model, and compare the export with the archive on the run's test sentences."""

import argparse
import tempfile
from pathlib import Path

from at_allennlp import Tagger
from at_allennlp.decoding.record import EXPORT
from at_allennlp.evaluation.scoring import count_totals, scores_of_totals
from at_allennlp.export.writing import write_export
from at_allennlp.formats.reading import read_sentences
from at_allennlp.models.loading import load_model
from at_allennlp.models.network import TorchNetwork


def compare(run: Path, path: Path) -> None:
    archive = load_model(run)
    parts = archive.model, archive.validation_dataset_reader
    write_export(*parts, {}, run, path)
    test = list(read_sentences(run / "splits" / "test.jsonl"))
    words, gold = [each.words for each in test], [each.tags for each in test]
    tags, scores = [], []
    for tagger in (Tagger(TorchNetwork(*parts)), Tagger.load(path)):
        found = [result.tags for result in tagger.with_standard_labels().tag(words)]
        totals = scores_of_totals(count_totals(gold, found, tagger.has_spans), tagger.has_spans)
        scores.append(f"{100 * totals.get('f1', totals['accuracy']):.2f}")
        tags.append([tag for sentence in found for tag in sentence])
    changed = sum(old != new for old, new in zip(*tags, strict=True))
    megabytes = f"{path.stat().st_size / 1e6:.0f} MB"
    print(run.name, len(tags[0]), f"{changed} changed", *scores, megabytes, sep="\t")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        for run in parser.parse_args().runs:
            compare(run, Path(scratch, EXPORT))


if __name__ == "__main__":
    main()
