import argparse
from pathlib import Path

import pytest
from allennlp.commands import Subcommand
from allennlp.common import Params

import at_allennlp.plugin  # noqa: F401
from at_allennlp.data.corpora.local import SampleCorpus
from at_allennlp.errors import InputError

CONFIGS = Path(__file__).parents[2] / "training_configs"


def init(directory):
    parser = argparse.ArgumentParser()
    Subcommand.by_name("init")().add_subparser(parser.add_subparsers())
    args = parser.parse_args(["init", str(directory)])
    args.func(args)


def test_the_folder_has_every_config_and_uses_its_own_sample(tmp_path, monkeypatch):
    folder = tmp_path / "new" / "my project"
    init(folder)
    for config in CONFIGS.rglob("*sonnet"):
        copy = folder / "configs" / config.relative_to(CONFIGS)
        assert copy.read_bytes() == config.read_bytes()
    assert Params.from_file(folder / "configs/sample_at.jsonnet")["corpus"]["type"] == "sample"
    for place in (folder, folder / "configs"):
        monkeypatch.chdir(place)
        assert SampleCorpus().locate().train == [folder / "fixtures/sample/train.conllu"]


def test_nothing_of_the_users_is_overwritten(tmp_path, capsys):
    (tmp_path / "configs").mkdir()
    (tmp_path / ".allennlp_plugins").write_text("mine")
    init(tmp_path)
    edited, deleted = (tmp_path / f"fixtures/sample/{name}.conllu" for name in ("train", "dev"))
    edited.write_text("edited")
    deleted.unlink()
    init(tmp_path)
    assert edited.read_text() == "edited"
    assert deleted.exists()
    assert (tmp_path / ".allennlp_plugins").read_text() == "mine\nat_allennlp.plugin\n"
    output = capsys.readouterr().out
    assert f"Kept your {edited}" in output
    assert "train training_configs/sample_at.jsonnet" in output


def test_a_file_is_refused(tmp_path):
    (tmp_path / "notes").touch()
    with pytest.raises(InputError, match="is a file"):
        init(tmp_path / "notes")
