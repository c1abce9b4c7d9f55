"""allennlp-models' tagger at the paper's sizes, with characters, no vectors and no adversary."""

from pathlib import Path

from at_allennlp.startup import prevent_nltk_download

prevent_nltk_download()  # NLTK reads its folders as AllenNLP imports it.

# ruff: noqa: E402
import allennlp_models.tagging  # noqa: F401
from allennlp.commands.train import train_model
from allennlp.common import Params
from allennlp.data import Token
from allennlp.models.archival import load_archive
from more_itertools import chunked
from task import ENTITIES, Rows, Tag, Task

_CONFIG = Path(__file__).resolve().parents[2] / "training_configs" / "ud_crf_tagger_at.jsonnet"
_BATCH = 64  # sentences


def train(task: Task, folder: Path) -> None:
    known = {label for labels in task.rows("train.labels") for label in labels}
    for split in ("train", "dev"):
        with (folder / split).open("w", encoding="utf-8") as file:
            for words, tags in task.examples(split):
                if known.issuperset(tags):  # A new label in dev would stop it.
                    print(*map("###".join, zip(words, tags)), sep="\t", file=file)
    shipped = Params.from_file(_CONFIG).as_dict(quiet=True)
    reader = {"type": "sequence_tagging", "token_delimiter": "\t"}
    has_spans = task.name == ENTITIES
    spans = {"label_encoding": "BIO"} if has_spans else {}
    config = {
        "dataset_reader": reader | {"token_indexers": shipped["dataset_reader"]["token_indexers"]},
        "train_data_path": str(folder / "train"),
        "validation_data_path": str(folder / "dev"),
        "datasets_for_vocab_creation": ["train"],
        "vocabulary": shipped["vocabulary"],
        "data_loader": {"batch_sampler": {"type": "bucket", "batch_size": 10}},
        "model": shipped["model"] | spans,
        "trainer": {
            **{key: shipped["trainer"][key] for key in ("optimizer", "num_epochs", "patience")},
            "validation_metric": "+f1-measure-overall" if has_spans else "+accuracy",
            "cuda_device": -1,
            "run_confidence_checks": False,
        },
    }
    train_model(Params(config), folder / "run")
    (folder / "run" / "model.tar.gz").rename(folder / "model")


def load(task: Task, folder: Path) -> Tag:
    archive = load_archive(folder / "model")
    model, reader = archive.model.eval(), archive.dataset_reader

    def tag(sentences: Rows) -> Rows:
        instances = [reader.text_to_instance(list(map(Token, words))) for words in sentences]
        for instance in instances:
            reader.apply_token_indexers(instance)
        found = {}
        order = sorted(range(len(sentences)), key=lambda place: len(sentences[place]))
        for places in chunked(order, _BATCH):
            outputs = model.forward_on_instances([instances[place] for place in places])
            found.update(zip(places, (output["tags"] for output in outputs)))
        return [found[place] for place in range(len(sentences))]

    return tag
