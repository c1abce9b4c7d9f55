"""`inspect MODEL`."""

import shutil
from pathlib import Path

import pytest

STORED = Path(__file__).parents[2] / "fixtures" / "archives"


def rows_of(output):
    return [tuple(map(str.strip, line.split(":", 1))) for line in output.splitlines()[1:]]


def test_an_export_is_described_under_any_name(cli, tmp_path):
    status, out, _ = cli(
        "inspect", shutil.copy(STORED / "export_1_bottlenecks.zip", tmp_path / "m")
    )
    rows = dict(rows_of(out))
    assert status == 0 and rows["column"].startswith("tags, IOB2 spans, 5 labels (O, B-")
    assert (rows["dev scores"], rows["trained on"]) == ("F1 100.00", "places")
    assert (rows["epochs"], rows["adversary"]) == ("4 in 0:00:01; the best was 2", "none")


def test_an_archive_and_its_export_have_the_same_columns(cli):
    archive, export = (
        [value for key, value in rows_of(cli("inspect", STORED / name)[1]) if key == "column"]
        for name in ("format_2.tar.gz", "export_1.zip")
    )
    assert archive == export and len(archive) == 4 and "VBZ" in archive[1]


def test_the_encoder_and_the_adversary_are_named(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("AT_ALLENNLP_ENCODER", str(STORED / "encoder"))
    monkeypatch.setattr("allennlp.common.file_utils.CACHE_ROOT", tmp_path / "cache")
    rows = dict(rows_of(cli("inspect", STORED / "format_2_context.tar.gz")[1]))
    assert rows["encoder"] == "contextual states of encoder" and "alpha" in rows["adversary"]


@pytest.mark.parametrize("name", ["export_1.zip", "format_2.tar.gz"])
def test_a_damaged_model_is_not_taken_for_text(name, cli, tmp_path):
    (tmp_path / name).write_bytes((STORED / name).read_bytes()[:9000])
    status, _, err = cli("inspect", tmp_path / name)
    assert status == 1 and "damaged" in err


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_a_packed_corpus_is_not_taken_for_a_model(kind, cli, tmp_path):
    packed = shutil.make_archive(tmp_path / "corpus", kind, STORED.parent / "sample", "dev.conllu")
    assert dict(rows_of(cli("inspect", packed)[1]))["sentences"].startswith("30 ")
