import io
import socket
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from allennlp.common import file_utils

from at_allennlp.data.corpora import ud
from at_allennlp.data.corpora.ud import UniversalDependencies as UD
from at_allennlp.errors import InputError

SPLITS = ("train", "dev", "test")
FRENCH_URL = "/UD_French-GSD/archive/refs/tags/r1.2.tar.gz"


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Stands in for GitHub in every test, so that none can reach the network."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            body = server.pages.get(self.path)
            self.send_response(404 if body is None else 200)
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.requests = {}, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("UD_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("UD_DIR", raising=False)
        monkeypatch.delenv("UD_LANG", raising=False)
        monkeypatch.setattr(file_utils, "CACHE_ROOT", tmp_path / "cache")
        yield server
        server.shutdown()


def treebank(folder, code, splits=SPLITS):
    folder.mkdir(parents=True, exist_ok=True)
    for split in splits:
        (folder / f"{code}-ud-{split}.conllu").touch()
    return folder


def archive(code, *other_names):
    names = [f"top/{code}-ud-{split}.conllu" for split in SPLITS] + list(other_names)
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = len(name)
            tar.addfile(member, io.BytesIO(name.encode()))
    return buffer.getvalue()


@pytest.mark.parametrize(
    "folder, code, name, release",
    [
        ("ud-1.2/fr", "fr", "ud-1.2/fr", "1.2"),
        ("ud-treebanks-v1.2/UD_French", "fr", "ud-1.2/fr", "1.2"),
        ("ud-treebanks-v2.10/UD_French-GSD", "fr_gsd", "UD_French-GSD", "2.10"),
        ("downloads/UD_French-GSD-r2.5", "fr_gsd", "UD_French-GSD", "2.5"),
        ("ud-2/UD_French-Sequoia", "fr_sequoia", "UD_French-Sequoia", None),
        ("my [data]/français", "fr", "fr", None),
    ],
)
def test_ud_dir_is_a_treebank_or_holds_treebanks(
    folder, code, name, release, tmp_path, monkeypatch
):
    folder = treebank(tmp_path / folder, code)
    treebank(folder.parent / "UD_Old_French-SRCMF", "fro_srcmf")
    for directory in (folder, folder.parent, tmp_path):
        monkeypatch.setenv("UD_DIR", str(directory))
        files = UD("fr").locate()
        assert files.train + files.validation + files.test == [
            folder / f"{code}-ud-{split}.conllu" for split in SPLITS
        ]
        assert (files.name, files.language, files.release) == (name, "fr", release)


def test_two_matches_are_both_named_and_either_can_be_chosen(tmp_path):
    treebank(tmp_path / "UD_French-GSD", "fr_gsd")
    treebank(tmp_path / "UD_French-Sequoia", "fr_sequoia")
    with pytest.raises(InputError, match="(?s)UD_French-GSD.*UD_French-Sequoia"):
        UD("fr", str(tmp_path)).check()
    assert UD("fr_gsd", str(tmp_path)).locate().name == "UD_French-GSD"
    assert UD("fr", str(tmp_path), treebank="French-Sequoia").locate().name == "UD_French-Sequoia"


def test_in_release_1_the_bare_code_is_one_treebank(tmp_path):
    treebank(tmp_path / "ud-1.2/UD_Finnish", "fi")
    treebank(tmp_path / "ud-1.2/UD_Finnish-FTB", "fi_ftb")
    assert UD("fi", str(tmp_path)).locate().name == "ud-1.2/fi"
    treebank(tmp_path / "ud-1.3/UD_Finnish", "fi")
    with pytest.raises(InputError, match="More than one"):
        UD("fi", str(tmp_path)).locate()


def test_a_link_to_a_treebank_is_not_a_second_one(tmp_path):
    (tmp_path / "ro").symlink_to(treebank(tmp_path / "UD_Romanian-RRT", "ro_rrt"))
    assert len(UD("ro", str(tmp_path)).locate().train) == 1


def test_a_split_in_parts_is_read_once(tmp_path):
    treebank(tmp_path, "cs", ["train-l", "train-c", "test"])
    files = UD("cs", str(tmp_path)).locate()
    assert [path.stem for path in files.train] == ["cs-ud-train-c", "cs-ud-train-l"]
    assert files.validation == []
    treebank(tmp_path, "cs", ["train"])
    assert UD("cs", str(tmp_path)).locate().train == [tmp_path / "cs-ud-train.conllu"]


def test_the_language_comes_from_ud_lang_unless_the_config_has_one(tmp_path, monkeypatch):
    treebank(tmp_path / "a", "ro")
    treebank(tmp_path / "b", "hu")
    assert UD(directory=str(tmp_path / "a")).locate().language == "ro"
    with pytest.raises(InputError, match="UD_LANG"):
        UD(directory=str(tmp_path)).locate()
    monkeypatch.setenv("UD_LANG", "hu")
    assert UD(directory=str(tmp_path)).locate().language == "hu"
    assert UD("ro", str(tmp_path)).locate().language == "ro"


@pytest.mark.parametrize(
    "folder, message",
    [("typo", "does not exist"), ("ro", 'language "fr". It has: ro'), ("pud", "no training file")],
)
def test_a_wrong_ud_dir_never_falls_back_on_a_download(
    folder, message, tmp_path, monkeypatch, server
):
    treebank(tmp_path / "ro", "ro")
    treebank(tmp_path / "pud", "fr_pud", ["test"])
    monkeypatch.setenv("UD_DIR", str(tmp_path / folder))
    with pytest.raises(InputError, match=message):
        UD("fr").locate()
    assert server.requests == []


@pytest.mark.parametrize(
    "settings, message",
    [
        ({}, "UD_LANG is not set"),
        ({"language": "vi"}, "corpus.treebank"),
        ({"treebank": "../French"}, "corpus.treebank"),
        ({"language": "fr", "release": "latest"}, "corpus.release"),
    ],
)
def test_check_refuses_what_cannot_be_downloaded(settings, message):
    with pytest.raises(InputError, match=message):
        UD(**settings).check()


def test_a_treebank_is_downloaded_once_even_by_runs_that_start_together(server):
    server.pages[FRENCH_URL] = archive("fr", "top/LICENSE.txt", "top/old/fr-ud-train.conllu")
    UD("fr").check()
    assert server.requests == []
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: UD("fr").locate(), range(3)))
    files = UD("fr").locate()
    assert results == [files] * 3
    assert server.requests == [FRENCH_URL]
    assert (files.name, files.release) == ("ud-1.2/fr", "1.2")
    assert files.train[0].read_text() == "top/fr-ud-train.conllu"
    assert (files.train[0].parent / "LICENSE.txt").exists()


def test_any_other_treebank_and_release_by_setting(server):
    server.pages["/UD_Vietnamese-VTB/archive/refs/tags/r2.16.tar.gz"] = archive("vi_vtb")
    files = UD(treebank="Vietnamese-VTB", release="2.16").locate()
    assert (files.name, files.language, files.release) == ("UD_Vietnamese-VTB", "vi", "2.16")


@pytest.mark.parametrize(
    "body, message",
    [
        (None, "no such treebank or release"),
        (b"<html>Sign in to this network</html>", "not a whole archive"),
        (archive("fr")[:-40], "not a whole archive"),
        (archive("fr")[:-6], "not a whole archive"),
    ],
    ids=["missing", "web page", "cut short", "checksum cut off"],
)
def test_a_failed_download_is_not_cached(body, message, server):
    server.pages[FRENCH_URL] = body
    with pytest.raises(InputError, match=message):
        UD("fr").locate()
    server.pages[FRENCH_URL] = archive("fr")
    assert UD("fr").locate().test[0].read_text() == "top/fr-ud-test.conllu"


@pytest.mark.parametrize("silent, cause", [(False, "connection failed"), (True, "did not answer")])
def test_without_a_network_the_message_names_the_ways_out(silent, cause, monkeypatch):
    monkeypatch.setattr(ud, "TIMEOUT", (1.0, 0.2))
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if silent:
            port.listen()
        monkeypatch.setenv("UD_BASE_URL", f"http://127.0.0.1:{port.getsockname()[1]}")
        with pytest.raises(InputError, match=f"(?s){cause}.*UD_DIR.*sample_at.jsonnet"):
            UD("fr").locate()
