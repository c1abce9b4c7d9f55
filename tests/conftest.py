import json
import random
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SAMPLE = ROOT / "fixtures" / "sample"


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
