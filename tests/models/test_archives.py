"""Archives that are damaged, hostile, or cannot be written or unpacked."""

import copy
import errno
import gzip
import io
import json
import os
import random
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest
import torch

from at_allennlp import Tagger
from at_allennlp.errors import InputError
from at_allennlp.files import writing_under
from at_allennlp.models import archives

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "archives" / "format_1.tar.gz"


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The temporary folder."""
    folder = tmp_path / "deep" / "temporary"
    folder.mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def repacked(tmp_path):
    """A good archive with some files replaced, and some members added."""

    def repack(files=(), members=()):
        path = tmp_path / "changed.tar.gz"
        with tarfile.open(FORMAT_1) as old, tarfile.open(path, "w:gz") as new:
            contents = {each.name: old.extractfile(each).read() for each in old if each.isfile()}
            for name, content in {**contents, **dict(files)}.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                new.addfile(member, io.BytesIO(content))
            for member in members:
                new.addfile(member)
        return path

    return repack


def config_with(**model):
    with tarfile.open(FORMAT_1) as archive:
        config = json.load(archive.extractfile("config.json"))
    config["model"].update(model)
    return {"config.json": json.dumps(config).encode()}


def test_any_flipped_bit_is_refused_by_name(tmp_path, scratch):
    good, draw, path = FORMAT_1.read_bytes(), random.Random(0), tmp_path / "flipped.tar.gz"
    # Past the header, which holds only a time and a name; and then in the checksum itself.
    for place in [*draw.sample(range(40, len(good) - 10), 60), len(good) - 6, len(good) - 1]:
        damaged = bytearray(good)
        damaged[place] ^= 1 << draw.randrange(8)
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="flipped.tar.gz is damaged"):
            Tagger.load(path)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("command", ["tag", "evaluate", "predict", "analyze"])
def test_every_command_refuses_damage(command, cli, sample_run, sample_paths, tmp_path):
    run = shutil.copytree(sample_run, tmp_path / "run", ignore=shutil.ignore_patterns("*.zip"))
    content = bytearray((run / "model.tar.gz").read_bytes())
    content[len(content) // 2] ^= 4
    (run / "model.tar.gz").write_bytes(content)
    rest = ["-o", tmp_path / "report"] if command == "analyze" else [sample_paths["test_data_path"]]
    status, out, err = cli(command, run, *rest)
    assert (status, out) == (1, "") and "model.tar.gz is damaged" in err


def test_damaged_weights_in_an_unfinished_run_are_refused(sample_run, tmp_path):
    run = shutil.copytree(sample_run, tmp_path / "run")
    for name in ("model.tar.gz", "tagger.zip"):
        (run / name).unlink()
    content = bytearray((run / "best.th").read_bytes())
    content[len(content) // 2] ^= 4
    (run / "best.th").write_bytes(content)
    with pytest.raises(InputError, match="weights are damaged"):
        Tagger.load(run)


@pytest.mark.parametrize("name", ["../../x", "vocabulary/../../../x", "{tmp}/x"])
def test_no_member_is_written_outside(name, repacked, scratch, tmp_path):
    with pytest.raises(InputError, match="would be written outside"):
        Tagger.load(repacked({name.format(tmp=tmp_path): b"x"}))
    assert not list(tmp_path.rglob("x"))


@pytest.mark.parametrize(
    "kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.CHRTYPE, tarfile.FIFOTYPE]
)
def test_links_and_devices_are_refused(kind, repacked):
    member = tarfile.TarInfo("extra")
    member.type, member.linkname = kind, "config.json"
    with pytest.raises(InputError, match="'extra' is a link or a device"):
        Tagger.load(repacked(members=[member]))


def test_the_unpacked_size_is_limited(repacked, monkeypatch):
    path = repacked({"zeros": bytes(3_000_000)})
    assert Tagger.load(path).scheme == "IOB2"
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 2_000_000)
    with pytest.raises(InputError, match="unpacks to more than 0.002 GB"):
        Tagger.load(path)


@pytest.fixture
def own_package(tmp_path, monkeypatch):
    (tmp_path / "their_code.py").write_text(
        "from at_allennlp.modules.heads.decoders import FastCrfDecoder\n"
        "class Decoder(FastCrfDecoder): pass\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("their_code", None)


@pytest.mark.parametrize("part", [{"type": "their_code.Decoder"}, "their_code.Decoder"])
def test_a_class_loads_only_from_a_package_that_the_user_passed(part, repacked, own_package):
    path = repacked(config_with(decoder=part))
    with pytest.raises(InputError, match="names 'their_code.Decoder'.*--include-package"):
        Tagger.load(path)
    assert "their_code" not in sys.modules
    model = Tagger.load(path, packages=["their_code"]).network.model
    assert type(model.heads.first.decoder).__module__ == "their_code"


def test_a_columns_name_cannot_be_a_path(repacked):
    record = {"format_version": 2, "columns": [{"name": "../../x", "head": "lemmas"}]}
    with pytest.raises(InputError, match="at_allennlp.json is damaged"):
        Tagger.load(repacked({"at_allennlp.json": json.dumps(record).encode()}))


def test_a_config_is_data(repacked):
    with pytest.raises(InputError, match="no usable config.json"):
        Tagger.load(repacked({"config.json": b"{model: std.extVar('HOME'), dataset_reader: 1}"}))
    with pytest.raises(InputError, match="`_pretrained` in its config"):
        Tagger.load(repacked(config_with(encoder={"_pretrained": {"module_path": "a"}})))


@pytest.fixture
def allennlp(monkeypatch, tmp_path):
    """allennlp(command, model): AllenNLP's own `predict` or `evaluate`, with the plugin loaded."""
    from allennlp import commands

    import at_allennlp.plugin  # noqa: F401

    (tmp_path / "predict.jsonl").write_text('{"tokens": ["Oslo"]}\n')
    (tmp_path / "evaluate.jsonl").write_text('{"tokens": ["Oslo"], "tags": ["B-LOC"]}\n')
    monkeypatch.setattr(commands, "import_plugins", lambda: None)

    def run(command, model):
        files = model, tmp_path / f"{command}.jsonl", "--output-file", tmp_path / "out.json"
        monkeypatch.setattr(sys, "argv", ["allennlp", command, *map(str, files)])
        commands.main()
        return json.loads((tmp_path / "out.json").read_text())

    return run


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_allennlps_own_commands_refuse_the_same(command, allennlp, repacked, scratch, tmp_path):
    assert allennlp(command, FORMAT_1)
    content = bytearray(FORMAT_1.read_bytes())
    content[-6] ^= 1
    (tmp_path / "flipped.tar.gz").write_bytes(content)
    with pytest.raises(InputError, match="is damaged"):
        allennlp(command, tmp_path / "flipped.tar.gz")
    with pytest.raises(InputError, match="would be written outside"):
        allennlp(command, repacked({"../x": b"x"}))
    with pytest.raises(InputError, match="`_pretrained` in its config"):
        allennlp(command, repacked(config_with(encoder={"_pretrained": {"module_path": "a"}})))
    assert not list(tmp_path.rglob("x"))


def test_a_model_of_someone_elses_still_trains_and_loads(allennlp, tmp_path):
    from allennlp.commands.train import train_model
    from allennlp.common import Params

    (tmp_path / "theirs.tsv").write_text("Oslo###N froze###V\n")
    words = {"token_embedders": {"tokens": {"type": "embedding", "embedding_dim": 2}}}
    encoder = {"type": "allennlp.modules.seq2seq_encoders.PassThroughEncoder", "input_dim": 2}
    config = {
        "dataset_reader": {"type": "sequence_tagging"},
        "train_data_path": str(tmp_path / "theirs.tsv"),
        "model": {"type": "simple_tagger", "text_field_embedder": words, "encoder": encoder},
        "data_loader": {"batch_size": 1},
        "trainer": {"optimizer": {"type": "sgd", "lr": 0.1}, "num_epochs": 1},
    }
    train_model(Params(copy.deepcopy(config)), tmp_path / "first")
    config["model"] = {"type": "from_archive", "archive_file": str(tmp_path / "first/model.tar.gz")}
    train_model(Params(config), tmp_path / "tuned")
    (tmp_path / "evaluate.jsonl").write_text("Oslo###N\n")
    assert "accuracy" in allennlp("evaluate", tmp_path / "tuned/model.tar.gz")


def test_a_model_tells_nothing_of_its_maker_or_of_the_order_of_words(train, tmp_path):
    secret = "Zorblat Quenn 4471902 has fibrodysplasia".split()
    folder = tmp_path / "alice-doe"
    folder.mkdir()
    rows = [f"{word}\t{'O' if n else 'B-PER'}\n" for n, word in enumerate(secret)]
    (folder / "notes.tsv").write_text("".join(rows) + "\nOslo\tB-LOC\nnear\tO\n")
    (folder / "vectors.txt").write_text("Oslo" + " 0.5" * 32 + "\nnear" + " 0.1" * 32 + "\n")
    settings = dict.fromkeys(["train_data_path", "validation_data_path"], str(folder / "notes.tsv"))
    settings["model.word_embedding.pretrained_file"] = str(folder / "vectors.txt")
    first = train("columns_at", settings, folder / "first")
    second = train("columns_at", {**settings, "start_from": str(first)}, folder / "second")
    for run in (first, second):
        with tarfile.open(run / "model.tar.gz") as archive:
            assert {(each.uid, each.uname, each.gname) for each in archive} == {(0, "", "")}
        with zipfile.ZipFile(run / "tagger.zip") as export:
            exported = b"".join(map(export.read, export.namelist()))
        for content in (gzip.decompress((run / "model.tar.gz").read_bytes()), exported):
            assert b"notes.tsv" in content and b"alice-doe" not in content
            assert str(tmp_path.parent).encode() not in content
            found = re.findall("|".join(secret[:3]).encode(), content, re.IGNORECASE)
            assert found and b"zorblat quenn 4471902" not in b" ".join(found).lower()


@pytest.mark.parametrize("is_old_torch", [False, True])
def test_weights_run_no_code(is_old_torch, repacked, tmp_path, monkeypatch):
    if is_old_torch and torch.__version__ >= "2":  # Like 1.12, which has no `weights_only`.
        load = torch.load
        monkeypatch.setattr(
            torch,
            "load",
            lambda *given, **options: load(*given, **options | {"weights_only": False}),
        )
        assert Tagger.load(FORMAT_1).scheme == "IOB2"

    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    torch.save({"weight": MakesFolder()}, weights := io.BytesIO())
    with pytest.raises(InputError, match="not plain tensors"):
        Tagger.load(repacked({"weights.th": weights.getvalue()}))
    assert not (tmp_path / "made").exists()


def test_a_full_disk_is_not_blamed_on_the_model(scratch, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(archives.shutil, "copyfileobj", fail)
    with pytest.raises(InputError, match="temporary: No space left on device.*TMPDIR"):
        Tagger.load(FORMAT_1)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.skipif(torch.__version__ < "2", reason="this torch aborts the process")
def test_torchs_failure_to_write_is_explained(tmp_path):
    with pytest.raises(InputError, match="Cannot write to .*Make room"):
        with writing_under(tmp_path, "Make room."):
            torch.save(torch.zeros(100_000), "/dev/full")


def test_an_unusable_cache_is_named_and_tagging_needs_none(cli, tmp_path, monkeypatch):
    from allennlp.common import file_utils

    (tmp_path / "file").touch()
    monkeypatch.setattr(file_utils, "CACHE_ROOT", tmp_path / "file" / "cache")
    monkeypatch.setattr(file_utils, "CACHE_DIRECTORY", str(tmp_path / "file" / "cache" / "cache"))
    assert Tagger.load(FORMAT_1).scheme == "IOB2"
    status, _, err = cli("train", FORMAT_1.parents[2] / "training_configs/sample_at.jsonnet")
    assert status == 1 and "Cannot write to" in err and "ALLENNLP_CACHE_ROOT" in err


def test_an_archive_appears_whole_or_not_at_all(train, sample_run, tmp_path, monkeypatch):
    seen = []

    def die(archive, *_, **__):
        seen.append((tmp_path / "model.tar.gz").exists())
        raise MemoryError

    monkeypatch.setattr(tarfile.TarFile, "add", die)
    with pytest.raises(MemoryError):
        train("sample_at", {"trainer.num_epochs": 1, "train_share": 0.1}, tmp_path)
    assert seen == [False] and not list(tmp_path.glob("*model.tar.gz*"))


def test_the_record_is_archived_whatever_the_config_lists(train, span_file):
    run = train("columns_at", {"train_data_path": str(span_file), "include_in_archive": None})
    assert Tagger.load(run / "model.tar.gz").scheme == "IOB2"
    assert {path.stem for path in (run / "vocabulary").glob("*.txt")} == {
        "words",
        "characters",
        "labels",
        "non_padded_namespaces",
    }
