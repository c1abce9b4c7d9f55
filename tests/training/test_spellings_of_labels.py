"""A model learns spans however they are spelled, and gives them back in that spelling."""

import re

from at_allennlp import Tagger


def test_labels_without_a_prefix_in_a_table(train, span_file, tmp_path, cli, metrics_of):
    rows = re.sub(r"\t[BI]-", "\t", span_file.read_text()).replace("\tO", "\t0")
    path = tmp_path / "places.csv"
    path.write_text("Mot;Étiquette\n" + rows.replace("\t", ";"), encoding="utf-8")
    settings = {"dataset_reader.scheme": "IO", "dataset_reader.word_column": "Mot"}
    paths = {"train_data_path": str(path), "validation_data_path": str(path)}
    run = train("columns_baseline", {**paths, "trainer.num_epochs": 4, **settings})
    assert metrics_of(run)["best_validation_f1"] > 0.7

    tagger, words = Tagger.load(run), [["the", "Cape", "Verde"]]
    [result] = tagger.tag(words, n_best=1)
    assert result.tags == result.n_best[0].tags == ["0", "LOC", "LOC"]
    assert [(span.label, span.start, span.end) for span in result.spans] == [("LOC", 1, 3)]
    assert sorted(tagger.labels) == ["0", "LOC", "PER"]
    assert tagger.with_standard_labels().tag(words)[0].tags == ["O", "I-LOC", "I-LOC"]

    golds = {
        "a.csv": "Mot;Étiquette\nthe;0\nCape;LOC\nVerde;LOC\n",
        "b.csv": "tag,word\nO,the\nLOC,Cape\nLOC,Verde\n",
        "a.txt": "the/O Cape/B_LOC Verde/I_LOC\n",
        "a.json": '[{"text": "the Cape Verde", "label": [[4, 14, "LOC"]]}]',
    }
    for name, content in golds.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
        status, out, err = cli("evaluate", run, tmp_path / name)
        assert (status, err) == (0, "") and re.search(r"^F1 +100.00", out, re.MULTILINE)


def test_tags_that_were_read_from_xpos_go_back_there(train, tmp_path, cli):
    row = "1\towls\t_\t{}\t{}\t_\t_\t_\t_\t_\n\n".format
    path = tmp_path / "a.conllu"
    path.write_text(row("_", "NNS") * 5)
    paths = {"train_data_path": str(path), "validation_data_path": str(path)}
    run = train("columns_baseline", {**paths, "trainer.num_epochs": 1})
    path.write_text(row("NOUN", "_"))
    assert cli("tag", run, path)[1] == row("NOUN", "NNS")
