import pytest
from allennlp.common import Params

import at_allennlp.plugin  # noqa: F401
from at_allennlp.data.corpora import Corpus
from at_allennlp.errors import InputError
from at_allennlp.formats.reading import read_sentences

VARIABLES = {"conll2000": "CONLL2000_DIR", "conll2003": "CONLL2003_DIR", "ptb": "PTB_DIR"}


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for variable in VARIABLES.values():
        monkeypatch.delenv(variable, raising=False)


def corpus(kind, **settings):
    return Corpus.from_params(Params({"type": kind, **settings}))


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def names(paths):
    return [path.name for path in paths]


def test_the_sample_is_found_from_anywhere_and_repeats_no_sentence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = corpus("sample").locate()
    splits = [list(read_sentences(path)) for (path,) in (files.train, files.validation, files.test)]
    assert [len(split) for split in splits] == [210, 30, 30]
    assert [sum(len(each.words) for each in split) for split in splits] == [1901, 263, 259]
    assert len({tuple(each.words) for split in splits for each in split}) == 270
    assert all(tag for split in splits for each in split for tag in each.tags)


def test_another_projects_fixtures_are_not_taken_for_the_sample(tmp_path, monkeypatch):
    touch(tmp_path, *(f"fixtures/sample/{split}.conllu" for split in ("train", "dev", "test")))
    monkeypatch.chdir(tmp_path)
    assert tmp_path not in corpus("sample").locate().train[0].parents


def test_own_files(tmp_path):
    touch(tmp_path, "mine.tsv", "held.tsv")
    files = corpus("files", train=f"{tmp_path}/mine.tsv", test=f"{tmp_path}/held.tsv").locate()
    assert (names(files.train), files.validation, names(files.test), files.name) == (
        ["mine.tsv"],
        [],
        ["held.tsv"],
        "mine",
    )
    with pytest.raises(InputError, match="train_data_path"):
        corpus("files").check()
    with pytest.raises(InputError, match="gone.tsv does not exist. Check corpus.validation"):
        corpus("files", train=f"{tmp_path}/mine.tsv", validation=f"{tmp_path}/gone.tsv").check()


@pytest.mark.parametrize("kind", VARIABLES)
def test_a_missing_benchmark_says_where_to_put_it(kind, tmp_path, monkeypatch):
    variable = VARIABLES[kind]
    with pytest.raises(InputError, match=f"{variable} is not set"):
        corpus(kind).check()
    monkeypatch.setenv(variable, str(tmp_path / "typo"))
    with pytest.raises(InputError, match=f"{variable} is .*typo, which does not exist"):
        corpus(kind).check()
    monkeypatch.setenv(variable, str(tmp_path))
    with pytest.raises(InputError, match="train.txt|wsj_0001.pos"):
        corpus(kind).check()


@pytest.mark.parametrize(
    "kind, splits",
    [
        ("conll2000", [["train.txt"], [], ["test.txt"]]),
        ("conll2003", [["eng.train"], ["eng.testa"], ["eng.testb"]]),
        ("conll2003", [["train.txt"], ["valid.txt"], ["test.txt"]]),
    ],
)
def test_shared_task_files(kind, splits, tmp_path, monkeypatch):
    touch(tmp_path, *sum(splits, []))
    monkeypatch.setenv(VARIABLES[kind], str(tmp_path))
    files = corpus(kind).locate()
    assert [names(files.train), names(files.validation), names(files.test)] == splits
    assert files.name == kind


def test_wsj_is_split_by_section_and_mrg_files_are_preferred(tmp_path):
    for section in range(25):
        touch(tmp_path, f"tagged/pos/wsj/{section:02}/WSJ_{section:02}01.POS")
        touch(tmp_path, f"parsed/mrg/wsj/{section:02}/wsj_{section:02}01.mrg")
    files = corpus("ptb", directory=str(tmp_path / "tagged")).locate()
    assert names(files.train) == [f"WSJ_{section:02}01.POS" for section in range(19)]
    assert names(files.validation) == ["WSJ_1901.POS", "WSJ_2001.POS", "WSJ_2101.POS"]
    assert names(files.test) == ["WSJ_2201.POS", "WSJ_2301.POS", "WSJ_2401.POS"]
    assert files.name == "ptb"

    sections = {"train_sections": "2-3,7", "validation_sections": None, "test_sections": "23"}
    files = corpus("ptb", directory=str(tmp_path), **sections).locate()
    assert names(files.train) == ["wsj_0201.mrg", "wsj_0301.mrg", "wsj_0701.mrg"]
    assert (files.validation, files.name) == ([], "ptb-custom")


@pytest.mark.parametrize(
    "settings, message",
    [
        ({}, "lacks WSJ sections 02, 03.*it has 00, 01"),
        ({"train_sections": "0-1", "validation_sections": "1"}, "repeats sections.*01"),
        ({"train_sections": "1-0"}, "Write it like"),
        ({"train_sections": "all"}, "Write it like"),
    ],
)
def test_wsj_sections_that_cannot_be_meant(settings, message, tmp_path):
    touch(tmp_path, "wsj_0001.pos", "wsj_0101.pos")
    with pytest.raises(InputError, match=message):
        corpus("ptb", directory=str(tmp_path), **settings).locate()


def test_two_copies_of_the_wsj_are_not_read_as_one(tmp_path):
    touch(tmp_path, "a/wsj_0001.pos", "b/wsj_0001.pos")
    with pytest.raises(InputError, match="are the same article"):
        corpus("ptb", directory=str(tmp_path)).locate()
