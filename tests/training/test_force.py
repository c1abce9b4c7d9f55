"""`--force` clears a run's folder, and nothing that the new run reads."""

import json
import shutil
from pathlib import Path

import pytest

CONFIG = Path(__file__).parents[2] / "training_configs" / "columns_baseline.jsonnet"


@pytest.fixture
def run(span_run, span_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(span_file, "outside.tsv")
    return shutil.copytree(span_run, Path("run"))


def force(cli, folder, **overrides):
    settings = json.dumps({"model.subword_vectors": None, **overrides})
    return cli("train", CONFIG, "-s", folder, "--force", "--dry-run", "-o", settings)


def test_an_earlier_run_is_cleared(cli, run):
    assert force(cli, run, train_data_path="outside.tsv")[0] == 0
    assert not (run / "model.tar.gz").exists()


def test_any_other_folder_is_left_alone(cli, run):
    Path("project").mkdir()
    Path("project/config.json").write_text('{"editor": "any"}')
    status, _, err = force(cli, "project", train_data_path="outside.tsv")
    assert status == 1 and "only a run's folder" in err and Path("project/config.json").exists()


@pytest.mark.parametrize(
    "overrides",
    [
        {"train_data_path": ["outside.tsv", "run/inside.tsv"]},
        {"train_data_path": "link-inwards.tsv"},
        {"train_data_path": "run/link-outwards.tsv"},
        {"train_data_path": "outside.tsv", "start_from": "run"},
        {"train_data_path": "outside.tsv", "start_from": "run/model.tar.gz"},
        {"train_data_path": "outside.tsv", "unlabeled_data_path": "run/splits"},
        {"corpus": {"type": "conll2000"}},
    ],
)
def test_a_folder_that_holds_an_input_is_left_alone(cli, run, overrides, monkeypatch):
    for name in ("inside.tsv", "train.txt", "test.txt"):
        shutil.copy("outside.tsv", run / name)
    Path("link-inwards.tsv").symlink_to("run/inside.tsv")
    Path("run/link-outwards.tsv").symlink_to("../outside.tsv")
    monkeypatch.setenv("CONLL2000_DIR", "run")
    before = sorted(run.rglob("*"))
    status, _, err = force(cli, run, **overrides)
    assert status == 1 and "which this run reads" in err and sorted(run.rglob("*")) == before


def test_allennlps_own_command_spares_the_config_too(run, monkeypatch):
    from allennlp import commands

    (run / "mine.jsonnet").write_text(f"(import '{CONFIG}') + {{train_data_path: 'outside.tsv'}}")
    monkeypatch.setattr(commands, "import_plugins", lambda: None)
    monkeypatch.setattr("sys.argv", ["allennlp", "train", "run/mine.jsonnet", "-s", "run", "-f"])
    with pytest.raises(ValueError, match="would delete run/mine.jsonnet"):
        commands.main()
    assert (run / "mine.jsonnet").exists()
