"""Data that would give a score for nothing."""

import pytest

from at_allennlp.errors import InputError


@pytest.fixture
def corpus(tmp_path):
    def write(name, *rows):
        lines = [row.replace("/", "\t").replace(" ", "\n") + "\n\n" for row in rows]
        (tmp_path / name).write_text("".join(lines))
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize("label", ["NOUN", "PER", "B_PER"])
def test_a_label_outside_the_stated_scheme_is_an_error_with_its_line(label, train, corpus):
    path = corpus("a.tsv", "a/O b/B-X", f"c/O d/{label}")
    with pytest.raises(InputError, match=f"a.tsv, line 5: the label '{label}' does not fit"):
        train("columns_at", {"train_data_path": path, "dataset_reader.scheme": "IOB2"})


@pytest.mark.parametrize("split", ["validation", "test"])
def test_so_is_one_outside_the_training_files_scheme(split, train, corpus, span_file):
    paths = {"train_data_path": str(span_file), f"{split}_data_path": corpus("a.tsv", "a/N b/V")}
    with pytest.raises(InputError, match="a.tsv, line 1: the label 'N' does not fit"):
        train("columns_at", paths)


def test_a_single_label_gets_a_warning(train, corpus):
    run = train("columns_baseline", {"train_data_path": corpus("a.tsv", "a/O b/O", "c/O", "d/O")})
    assert "has the single label 'O'" in (run / "out.log").read_text()


def test_files_without_tags_give_no_score(train, corpus, metrics_of):
    paths = {"train_data_path": corpus("a.tsv", "a/N b/V", "c/N d/V", "e/N f/V")}
    blank = corpus("blank.tsv", "a/_ b/_")
    with pytest.raises(InputError, match="blank.tsv: no word has a tag"):
        train("columns_baseline", {**paths, "validation_data_path": blank})
    run = train("columns_baseline", {**paths, "test_data_path": blank})
    assert "test_accuracy" not in metrics_of(run)
    assert "no test score" in (run / "out.log").read_text()


def test_a_treebank_without_its_text_is_refused(train, corpus):
    with pytest.raises(InputError, match="in 3 of the 3 sentences every word is `_`"):
        train("columns_at", {"train_data_path": corpus("a.tsv", *["_/N _/V"] * 3)})


@pytest.mark.parametrize("release, warning", [("1.2", "CONJ for CCONJ"), ("2.0", "no test file")])
def test_an_old_release_of_ud_is_pointed_out(release, warning, train, treebank, tmp_path):
    folder = tmp_path / f"ud-{release}"
    folder.mkdir()
    (folder / "fr-ud-train.conllu").symlink_to(treebank["test_data_path"])
    run = train("ud_fr_baseline", {"corpus.directory": str(folder), "trainer.num_epochs": 1})
    assert warning in (run / "out.log").read_text()
