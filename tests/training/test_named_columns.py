"""Models with several columns, from the file to the output."""

import json
import shutil
from pathlib import Path

import pytest
from allennlp.common.checks import ConfigurationError

from at_allennlp import Tagger
from at_allennlp.commands.file_tagging import tag_file
from at_allennlp.data.readers import ColumnReader, ConlluReader
from at_allennlp.errors import InputError
from at_allennlp.report import analyze

FOUR = ["upos", "xpos", "feats", "lemma"]
WORDS = ["The", "bapoken", "gedutikt", "Mulak", "."]


@pytest.fixture(scope="module")
def tagger(full_run):
    return Tagger.load(full_run / "model.tar.gz")


def conllu(path, *sentences):
    """Each word is "form lemma upos xpos feats"."""
    text = ""
    for words in sentences:
        rows = enumerate(words, 1)
        text += "".join("\t".join([str(n), *row.split(), *"____"]) + "\n" for n, row in rows) + "\n"
    path.write_text(text)
    return path


def test_unseen_words_get_all_four_columns(tagger):
    result, empty = tagger.tag([WORDS, []], n_best=2)
    assert {name: column.tags for name, column in result.columns.items()} == {
        "upos": ["DET", "NOUN", "VERB", "PROPN", "PUNCT"],
        "xpos": ["DT", "NN", "VBD", "NNP", "."],
        "feats": ["_", "Case=Nom|Number=Plur", "Tense=Past|Typo=Yes", "_", "_"],
        "lemma": ["the", "bapok", "dutike", "Mulak", "."],
    }
    assert tagger.columns == list(empty.columns) == FOUR
    assert result.tags == result.n_best[0].tags == result.to_json()["columns"]["upos"]["tags"]
    for column in result.columns.values():
        assert len(column.confidences) == 5 and all(0.3 < c <= 1 for c in column.confidences)


def test_results_do_not_depend_on_the_batch(tagger):
    sentences = [["The"], WORDS, ["x" * 9000, "\u0301", " ", "İ", "ß"], ["."]]
    for words, together in zip(sentences, tagger.tag(sentences), strict=True):
        (alone,) = tagger.tag([words])
        for name in FOUR:
            assert together.columns[name].tags == alone.columns[name].tags
            assert all(together.columns[name].tags)
            expected = pytest.approx(alone.columns[name].confidences, abs=1e-4)
            assert together.columns[name].confidences == expected


@pytest.mark.parametrize(
    "format, expected",
    [
        ("conllu", "2\tbapoken\tbapok\tNOUN\tNN\tCase=Nom|Number=Plur\t_\t_\t_\t_\n"),
        ("columns", "bapoken\tNOUN\tNN\tCase=Nom|Number=Plur\tbapok\n"),
        ("lines", " bapoken/NOUN/NN/Case=Nom|Number=Plur/bapok "),
        ("jsonl", '"lemma": {"tags": ["the", "bapok", '),
    ],
)
def test_tag_writes_every_column(tagger, tmp_path, format, expected):
    source = conllu(tmp_path / "in.conllu", [f"{word} _ _ _ _" for word in WORDS])
    tag_file(tagger, source, tmp_path / "out", output_format=format)
    assert expected in (tmp_path / "out").read_text()


def test_our_own_json_can_be_trained_on(tagger, treebank, tmp_path):
    tag_file(tagger, treebank["test_data_path"], tmp_path / "a.jsonl", output_format="jsonl")
    first = ColumnReader(columns=FOUR).read_text([tmp_path / "a.jsonl"]).sentences[0]
    assert first.columns == {n: c.tags for n, c in tagger.tag([first.words])[0].columns.items()}


def test_what_an_underscore_means(tmp_path):
    rich = conllu(tmp_path / "a.conllu", ["a a N _ X=1", "b _ V _ _", "_ _ SYM _ _"], ["c _ _ _ _"])
    poor = conllu(tmp_path / "b.conllu", ["d _ N _ _"])
    sentences = ConlluReader(columns=FOUR).read_text([rich, poor]).sentences
    assert [s.columns["feats"] for s in sentences] == [["X=1", "_", "_"], [None], [None]]
    assert [s.columns["lemma"] for s in sentences] == [["a", None, "_"], [None], [None]]


def test_a_missing_column_is_left_out_and_a_partial_one_is_learnt(train, tmp_path, metrics_of):
    sentences = [["owls owl N _ _", "hunt hunt V _ _"], ["mice _ N _ _", "hide _ V _ _"]] * 8
    paths = {"train_data_path": str(conllu(tmp_path / "a.conllu", *sentences))}
    run = train("ud_full_at", {**paths, "validation_data_path": paths["train_data_path"]})
    tagger = Tagger.load(run)
    assert tagger.columns == ["upos", "lemma"]
    assert metrics_of(run, "at_allennlp.json")["left_out"] == ["xpos", "feats"]
    assert "validation_AllTags" in metrics_of(run) and "validation_XPOS" not in metrics_of(run)
    tag_file(tagger, conllu(tmp_path / "b.conllu", ["owls ? ? kept Kept=Yes"]), tmp_path / "out")
    fields = (tmp_path / "out").read_text().split("\t")
    assert (fields[2], fields[4], fields[5]) == ("owl", "kept", "Kept=Yes")


def test_a_column_file_with_tags_chunks_and_entities(train, tmp_path, metrics_of):
    rows = "Ada NNP B-NP I-PER\nsaw VBD B-VP O\nCape NNP B-NP I-LOC\nVerde NNP I-NP I-LOC\n\n"
    path = tmp_path / "eng.train"
    path.write_text("-DOCSTART- -X- -X- O\n\n" + rows * 60)
    settings = {"dataset_reader.columns": {"pos": 2, "ner": 4, "chunk": 3}}
    run = train(
        "conll2003_at",
        {
            **settings,
            "train_data_path": str(path),
            "validation_data_path": str(path),
            "trainer.num_epochs": 8,
        },
    )
    assert metrics_of(run)["validation_ner_f1"] == metrics_of(run)["validation_chunk_f1"] == 1
    tagger = Tagger.load(run)
    (result,) = tagger.tag([["Ada", "saw", "Cape", "Verde"]])
    assert result.tags == ["NNP", "VBD", "NNP", "NNP"] and result.spans is None
    assert [(s.label, s.start, s.end) for s in result.columns["ner"].spans] == [
        ("PER", 0, 1),
        ("LOC", 2, 4),
    ]
    tag_file(tagger, path, tmp_path / "out")
    assert "Verde NNP I-NP I-LOC NNP I-NP I-LOC\n" in (tmp_path / "out").read_text()
    tag_file(tagger, path, tmp_path / "out", output_format="conllu")
    assert "\tpos=NNP|chunk=I-NP|ner=I-LOC\n" in (tmp_path / "out").read_text()


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"dataset_reader.columns": ["upos", "lemmas"]}, "no column 'lemmas'"),
        ({"dataset_reader.tag_column": "xpos"}, "both `columns` and `tag_column`"),
        ({"model.heads": {"feat": {"weight": 2}}}, "model.heads.feat is for no column"),
        ({"dataset_reader.scheme": {"xpos": "IOB2"}}, "line 1: the label 'DT' does not fit"),
    ],
)
def test_a_mistake_about_columns_is_named(train, treebank, settings, message):
    with pytest.raises((InputError, ConfigurationError), match=message):
        train("ud_full_at", {**treebank, **settings})


def test_any_head_can_be_chosen_and_the_virtual_adversary_takes_them_all(
    train, treebank, tmp_path, metrics_of
):
    (tmp_path / "text.txt").write_text("The bapoken gedutikt Mulak. " * 20)
    settings = {
        "model.heads": {"feats": {"type": "crf"}, "xpos": "softmax", "lemma": {"weight": 2}},
        "trainer.callbacks.0.perturbation": {"type": "virtual"},
        "unlabeled_data_path": str(tmp_path / "text.txt"),
    }
    run = train("ud_full_at", {**treebank, **settings})
    heads = [column["head"] for column in metrics_of(run, "at_allennlp.json")["columns"]]
    assert heads == ["crf", "softmax", "crf", "lemmas"]
    assert metrics_of(run)["training_adversarial_loss"] > 0
    assert Tagger.load(run).columns == FOUR


@pytest.mark.parametrize("column", [None, "feats", "lemma"])
def test_a_report_is_on_the_chosen_column(full_run, tmp_path, metrics_of, column, monkeypatch):
    results = []
    monkeypatch.setattr("at_allennlp.report.write_report", lambda r, _: results.append(r))
    analyze([shutil.copytree(full_run, tmp_path / "run")], tmp_path / "report", column=column)
    tables, metrics, name = results[0]["tables"], metrics_of(full_run), column or "upos"
    assert tables["scores"][0]["mean"] == pytest.approx(100 * metrics[f"test_{name}_accuracy"])
    first_epoch = metrics_of(full_run, "metrics_epoch_0.json")[f"validation_{name}_accuracy"]
    assert tables["curves"][0]["dev_score"] == pytest.approx(100 * first_epoch)
    labels = {row["label"] for row in tables["labels"]}
    assert {"upos": "DET", "feats": "Case=Nom|Number=Plur", "lemma": "the"}[name] in labels


def test_a_study_compares_one_column_with_four(cli, treebank, tmp_path):
    base = Path(__file__).parents[2] / "training_configs"
    study = {
        "datasets": {
            "toy": {"train": treebank["validation_data_path"], "test": treebank["test_data_path"]}
        },
        "variants": {
            "baseline": {"base": str(base / "ud_baseline.jsonnet")},
            "full": {"base": str(base / "ud_full_baseline.jsonnet")},
        },
        "overrides": {"model.subword_vectors": None, "trainer.num_epochs": 1},
        "seeds": [1],
    }
    (tmp_path / "study.json").write_text(json.dumps(study))
    command = "study", tmp_path / "study.json", "-s", tmp_path / "study", "--column"
    status, _, err = cli(*command, "lemma")
    assert status == 1 and "variant 'baseline': the model has no column 'lemma'" in err
    status, out, _ = cli(*command, "upos")
    assert status == 0 and "“full”" in out and "still improving" in out
