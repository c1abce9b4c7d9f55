"""On a treebank: the speed of four columns beside one, or the scores of UDPipe."""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from at_allennlp.evaluation.conll18 import conll18_scores, count_conll18
from at_allennlp.installation import CONFIGS, shipped_root
from at_allennlp.startup import hide_import_warnings, prevent_nltk_download

COLUMNS = ["upos", "xpos", "feats", "lemma"]
# As in UDPipe's published models: one tagger for the tags and features, and another for lemmas.
UDPIPE_OPTIONS = (
    "models=2;templates_1=tagger;guesser_prefixes_max_1=0;use_lemma_1=0;provide_lemma_1=0;"
    "templates_2=lemmatizer;guesser_prefixes_max_2=4;use_lemma_2=1;use_xpostag_2=0;use_feats_2=0;"
    "provide_lemma_2=1;provide_xpostag_2=0;provide_feats_2=0"
)


def split_of(treebank: Path, name: str) -> Path:
    return next(treebank.glob(f"*-ud-{name}.conllu"))


def build(config_name: str, treebank: Path, folder: Path) -> Any:
    from allennlp.commands.train import TrainModel
    from allennlp.common import Params

    import at_allennlp.plugin  # noqa: F401

    overrides = {"corpus.directory": str(treebank)}
    params = Params.from_file(shipped_root() / CONFIGS / f"{config_name}.jsonnet", overrides)
    for key in ("random_seed", "numpy_seed", "pytorch_seed", "include_in_archive"):
        params.pop(key)
    folder.mkdir()
    params.to_file(str(folder / "config.json"))
    return TrainModel.from_params(params, serialization_dir=str(folder), local_rank=0)


def measure_speed(treebank: Path, scratch: Path, rounds: int) -> dict[str, Any]:
    """The two models take turns, so that a change in the machine's speed reaches both."""
    import torch

    from at_allennlp import Tagger
    from at_allennlp.commands.file_tagging import tag_file
    from at_allennlp.models.sequence_tagger import best_threading
    from at_allennlp.training.progress import without_allennlps_bars

    times: dict[str, Any] = {}
    with without_allennlps_bars():
        runs = {name: build(name, treebank, scratch / name) for name in ("ud_at", "ud_full_at")}
        for name, run in runs.items():
            times[name] = {"epoch": [], "tagging": []}
            for callback in run.trainer._callbacks:
                callback.on_start(run.trainer)
        for epoch in range(rounds):
            for name, run in runs.items():
                started = time.perf_counter()
                with best_threading(run.model):
                    run.trainer._train_epoch(epoch)
                    with torch.no_grad():
                        run.trainer._validation_loss(epoch)
                times[name]["epoch"].append(time.perf_counter() - started)
                torch.save(run.model.state_dict(), scratch / name / "best.th")
    text = scratch / "unseen.conllu"
    text.write_bytes(b"".join(split_of(treebank, name).read_bytes() for name in ("dev", "test")))
    for _ in range(7):
        for name in runs:
            tagger = Tagger.load(scratch / name)  # Anew, so that it remembers no word.
            started = time.perf_counter()
            words = tag_file(tagger, text, scratch / "tagged.conllu")
            times[name]["tagging"].append(time.perf_counter() - started)
    return {
        name: {
            "first_epoch_seconds": round(own["epoch"][0], 2),
            "epoch_seconds": round(statistics.median(own["epoch"][1:]), 2),
            "words_per_second": round(words / statistics.median(own["tagging"])),
        }
        for name, own in times.items()
    }


def score_udpipe(
    treebank: Path, scratch: Path, model_path: Path, iterations: int
) -> dict[str, float]:
    """Trains the model unless it is there. The dev set chooses its best iteration."""
    from ufal import udpipe

    from at_allennlp.data.readers import ConlluReader

    def sentences(split: str) -> Any:
        reader, found = udpipe.InputFormat.newConlluInputFormat(), udpipe.Sentences()
        reader.setText(split_of(treebank, split).read_text(encoding="utf-8"))
        while reader.nextSentence(sentence := udpipe.Sentence()):
            found.push_back(sentence)
        return found

    def columns(path: Path) -> dict[str, list]:
        read = ConlluReader(columns=COLUMNS).read_text([path]).sentences
        return {name: [sentence.columns[name] for sentence in read] for name in COLUMNS}

    if not model_path.exists():
        data = map(sentences, ("train", "dev"))
        options = "none", f"iterations={iterations};{UDPIPE_OPTIONS}", "none"
        model_path.write_bytes(udpipe.Trainer.train("morphodita_parsito", *data, *options))
    model, test = udpipe.Model.load(str(model_path)), split_of(treebank, "test")
    pipeline = udpipe.Pipeline(model, "conllu", "", "none", "conllu")
    tagged = scratch / "tagged.conllu"
    tagged.write_text(pipeline.process(test.read_text(encoding="utf-8")), encoding="utf-8")
    scores = conll18_scores(count_conll18(columns(test), columns(tagged)))
    return {name: round(100 * score, 2) for name, score in scores.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("treebank", type=Path, help="a folder with train, dev and test files")
    parser.add_argument("--udpipe", type=Path, metavar="MODEL", help="needs ufal.udpipe")
    parser.add_argument("--iterations", type=int, default=20, help="of UDPipe's training")
    parser.add_argument("--rounds", type=int, default=3, help="epochs to time, 2 or more")
    args = parser.parse_args()
    prevent_nltk_download()
    hide_import_warnings()
    with tempfile.TemporaryDirectory() as scratch:
        if args.udpipe:
            print(
                json.dumps(score_udpipe(args.treebank, Path(scratch), args.udpipe, args.iterations))
            )
        else:
            print(json.dumps(measure_speed(args.treebank, Path(scratch), args.rounds)))


if __name__ == "__main__":
    main()
