import json
import random
from pathlib import Path

import pytest

from at_allennlp.startup import prevent_nltk_download

prevent_nltk_download()

ROOT = Path(__file__).resolve().parents[1]
SAMPLE = ROOT / "fixtures" / "sample"
ROWS = [
    "Owls/N hunt/V",
    "The/D quiet/A owls/N rarely/R hunt/V the/D mice/N ./P",
    "Go/V",
    "Mice/N hide/V ./P",
    "The/D mice/N hunt/V too/R ./P",
]
TINY_MODEL = {
    "type": "sequence_tagger",
    "word_embedding": {"type": "word_table", "embedding_dim": 6},
    "character_encoder": {
        "type": "fast_character_encoding",
        "embedding": {"embedding_dim": 4, "vocab_namespace": "characters"},
        "encoder": {"type": "lstm", "hidden_size": 3, "bidirectional": True},
    },
    "encoder": {"type": "fast_lstm", "hidden_size": 5, "bidirectional": True},
    "dropout": 0.0,
    "unknown_smoothing": 0.0,
}


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the corpora and cases in ../shared")
    return folder


@pytest.fixture(scope="session")
def train(tmp_path_factory):
    """Train a shipped config in this process: small, two epochs, and with no download."""
    from allennlp.commands.train import train_model
    from allennlp.common import Params
    from allennlp.common.params import with_overrides

    import at_allennlp.plugin  # noqa: F401

    def run(config_name, overrides=None, folder=None, recover=False):
        path = ROOT / "training_configs" / f"{config_name.removesuffix('.jsonnet')}.jsonnet"
        config = Params.from_file(path).as_dict(quiet=True)
        config["trainer"]["num_epochs"] = 2
        if config["model"]["type"] == "sequence_tagger" and config["model"].get("encoder"):
            config["model"]["subword_vectors"] = None
            config["model"]["encoder"]["hidden_size"] = 24
        folder = Path(folder or tmp_path_factory.mktemp("run"))
        train_model(Params(with_overrides(config, overrides or {})), folder, recover=recover)
        return folder

    return run


@pytest.fixture(scope="session")
def sample_paths():
    names = {"train": "train", "validation": "dev", "test": "test"}
    return {f"{key}_data_path": str(SAMPLE / f"{name}.conllu") for key, name in names.items()}


@pytest.fixture(scope="session")
def sample_run(train):
    return train("sample_at", {"trainer.num_epochs": 6})


@pytest.fixture(scope="session")
def span_file(tmp_path_factory):
    """Generated IOB2 sentences, some with two places side by side."""
    names = {"LOC": ["Oslo", "Lima", "Cape Verde", "Rio de Janeiro"], "PER": ["Ada", "Jo March"]}
    fillers = ["ferries", "link", "and", "visits", "the", "near", "."]
    draw, lines = random.Random(0), []
    for _ in range(150):
        for _ in range(draw.randint(2, 6)):
            if draw.random() < 0.6:
                lines.append(f"{draw.choice(fillers)}\tO")
                continue
            label = draw.choice(list(names))
            for place, word in enumerate(draw.choice(names[label]).split()):
                lines.append(f"{word}\t{'I' if place else 'B'}-{label}")
        lines.append("")
    path = tmp_path_factory.mktemp("spans") / "places.tsv"
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="session")
def span_run(train, span_file):
    paths = {"train_data_path": str(span_file), "test_data_path": str(span_file)}
    return train("columns_at", {**paths, "trainer.num_epochs": 6})


@pytest.fixture(scope="session")
def metrics_of():
    return lambda run, name="metrics.json": json.loads((run / name).read_text())


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    # Results are compared with a CPU's, which has no such shortcut.
    torch.backends.cudnn.allow_tf32 = False
    torch.manual_seed(0)
    return torch.device(request.param, 0) if request.param == "cuda" else torch.device("cpu")


@pytest.fixture(scope="session")
def tiny():
    """tiny(rows, **settings): a small untrained tagger, and instances of "word/TAG ..." rows."""
    import torch
    from allennlp.common import Params
    from allennlp.data import Vocabulary
    from allennlp.models import Model

    import at_allennlp.plugin  # noqa: F401
    from at_allennlp.data.readers import ColumnReader

    def build(rows=ROWS, scheme=None, **settings):
        instances = []
        for row in rows:
            words, tags = zip(*(pair.rsplit("/", 1) for pair in row.split()))
            tags = [None if tag == "_" else tag for tag in tags]
            instances.append(ColumnReader().text_to_instance(list(words), tags, scheme))
        vocab = Vocabulary.from_instances(instances)
        for instance in instances:
            instance.index_fields(vocab)
        torch.manual_seed(0)
        params = Params(json.loads(json.dumps({**TINY_MODEL, **settings})))
        return Model.from_params(params, vocab=vocab), instances

    return build


@pytest.fixture(scope="session")
def tiny_transformer(tmp_path_factory):
    """A local folder with a random one-layer BERT, whose window is 16 pieces."""
    import string

    import torch
    from transformers import BertConfig, BertModel, BertTokenizerFast

    folder = tmp_path_factory.mktemp("tiny-bert")
    letters = list(string.ascii_lowercase)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "le", "la", "les", "de", ".", ","]
    pieces += letters + [f"##{letter}" for letter in letters]
    (folder / "vocab.txt").write_text("\n".join(pieces))
    BertTokenizerFast(str(folder / "vocab.txt")).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"num_attention_heads": 2, "intermediate_size": 16, "max_position_embeddings": 16}
    config = BertConfig(len(pieces), hidden_size=16, num_hidden_layers=1, **sizes)
    BertModel(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def treebank(tmp_path_factory):
    """Generated CoNLL-U with all four columns. Each split has stems that the others lack."""
    draw, folder = random.Random(0), tmp_path_factory.mktemp("treebank")

    def stem():
        return "".join(draw.choice("bdfgklmnprt") + draw.choice("aiou") for _ in range(2)) + "k"

    def sentence():
        noun, verb, name = stem(), stem(), stem().title()
        number, past = draw.choice(["Sing", "Plur"]), draw.random() < 0.5
        ending = "en" if number == "Plur" else ""
        # Number before Case, which is not UD's order.
        rows = [
            ("The", "the", "DET", "DT", "_"),
            (noun + ending, noun, "NOUN", "NN", f"Number={number}|Case=Nom"),
            (f"ge{verb}t", f"{verb}e", "VERB", "VBD", "Tense=Past|Typo=Yes")
            if past
            else (f"{verb}s", f"{verb}e", "VERB", "VBZ", "Tense=Pres"),
            (name, name, "PROPN", "NNP", "_"),
            (".", ".", "PUNCT", ".", "_"),
        ]
        lines = ("\t".join([str(n), *row, *"____"]) + "\n" for n, row in enumerate(rows, 1))
        return "".join(lines) + "\n"

    paths = {}
    for split, count in (("train", 160), ("validation", 20), ("test", 20)):
        path = folder / f"{split}.conllu"
        path.write_text("".join(sentence() for _ in range(count)))
        paths[f"{split}_data_path"] = str(path)
    return paths


@pytest.fixture(scope="session")
def full_run(train, treebank):
    return train("ud_full_at", {**treebank, "trainer.num_epochs": 10})


@pytest.fixture
def cli(tmp_path_factory, monkeypatch, capsys):
    """Runs `at-allennlp` in this process, undoing what it sets globally: (status, out, err)."""
    import logging
    import signal
    import sys

    from allennlp.common import plugins, util

    from at_allennlp import startup
    from at_allennlp.commands import main

    monkeypatch.delenv("ALLENNLP_DEBUG", raising=False)
    monkeypatch.delenv("ALLENNLP_LOG_LEVEL", raising=False)
    monkeypatch.setattr(plugins, "import_plugins", lambda: None)
    monkeypatch.setattr(util, "install_sigterm_handler", lambda: None)
    monkeypatch.setattr(logging, "basicConfig", lambda **settings: None)
    monkeypatch.setattr(logging, "raiseExceptions", True)
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    monkeypatch.setattr(main, "_terminate", signal.getsignal(signal.SIGTERM))
    monkeypatch.setattr(startup.atexit, "register", lambda *arguments, **keywords: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["at-allennlp", *map(str, arguments)])
        capsys.readouterr()
        try:
            main.main()
            status = 0
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
