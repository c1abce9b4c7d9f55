"""JSON as doccano, Prodigy, Label Studio and Hugging Face export it."""

import json

import pytest

from at_allennlp.errors import InputError

TEXT = "Ana vive 😀 en Lugo"


@pytest.fixture
def exported(write, shown):
    def show(records, *flags):
        return shown(write("a.jsonl", "".join(json.dumps(r) + "\n" for r in records)), *flags)

    return show


def result(start, end, label):
    value = {"start": start, "end": end, "text": TEXT[start:end], "labels": [label]}
    return {"type": "labels", "from_name": "label", "value": value}


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "label": [[14, 18, "LOC"]], "tags": ["a"] * 5},
        {"data": TEXT, "labels": [[13, 18, "LOC "], [14, 18, "LOC"]]},
        {"text": TEXT, "entities": [{"start_offset": 14, "end_offset": 18, "label": "LOC"}]},
        {"text": TEXT, "spans": [{"start": 14, "end": 18, "label": "LOC"}], "answer": "accept"},
        {"text": TEXT, "ner": [result(14, 18, "LOC")["value"]], "annotation_id": 1},
        {"data": {"frase": TEXT}, "annotations": [{"result": [result(14, 18, "LOC")]}]},
        {"tokens": TEXT.split(), "pos_tags": [1] * 5, "ner_tags": [*"OOOO", "B-LOC"]},
    ],
)
def test_each_tools_shape(record, exported, caplog):
    assert exported([record]) == ["Ana vive 😀 en [Lugo]LOC"] and not caplog.text


def test_overlaps_and_split_words_are_counted(exported, caplog):
    record = {"text": "Nordköln Uni", "label": [[4, 8, "LOC"], [4, 12, "ORG"], [9, 12, "X"]]}
    assert exported([record] * 2) == ["Nord [köln Uni]ORG"] * 2
    overlaps, splits = caplog.messages
    assert "line 1: " in overlaps and "'köln Uni' ('ORG') is kept and 'köln' ('LOC')" in overlaps
    assert overlaps.endswith("in the file: 4.") and splits.endswith("in the file: 2.")


def test_prodigys_own_tokens_and_answers(exported, caplog):
    task = {"text": "a.b c", "tokens": [{"start": 0, "end": 3}, {"start": 4, "end": 5}]}
    span = {"start": 4, "end": 5, "label": "X"}
    answers = [{"answer": "accept"}, {"answer": "reject", "spans": [span]}]
    assert exported([task | answer for answer in answers]) == ["a.b c", "a.b/_ c/_"]
    assert "line 2: the answer is not `accept`" in caplog.text


def test_a_task_that_nobody_annotated_has_unknown_tags(exported, caplog):
    skipped = {"was_cancelled": True, "result": []}
    task = {"data": {"text": "Ana"}, "annotations": [skipped]}
    task["predictions"] = [{"result": [result(0, 3, "PER")]}]
    assert exported([task]) == ["Ana/_"] and "--tag-column predictions" in caplog.text
    assert exported([task], "--tag-column", "predictions") == ["[Ana]PER"]


def test_of_several_annotations_the_ground_truth_counts(exported, caplog):
    best = {"ground_truth": True, "result": [result(0, 3, "PER"), {"type": "choices"}]}
    assert exported([{"data": {"text": "Ana"}, "annotations": [{"result": []}, best]}]) == [
        "[Ana]PER"
    ]
    assert "of 2 annotations" in caplog.text and "'choices'" in caplog.text


def test_keys_and_numbers_by_name(exported):
    records = [{"mots": ["a", "b", "c"], "étiquettes": [1, 0, -100]}]
    flags = []
    for flag, value in (
        ("word-column", "mots"),
        ("tag-column", "étiquettes"),
        ("label-names", "N,V"),
    ):
        with pytest.raises(InputError, match=f"--{flag}"):
            exported(records, *flags)
        flags += [f"--{flag}", value]
    assert exported(records, *flags) == ["a/V b/N c/_"]
    with pytest.raises(InputError, match="the number 1, but the 1 label names"):
        exported(records, *flags[:-1], "N")


@pytest.mark.parametrize("indent", [None, 1])
def test_an_array_is_read_across_blocks_and_refused_if_cut(indent, read, refusal, monkeypatch):
    monkeypatch.setattr("at_allennlp.formats.source._BLOCK_CHARACTERS", 64)
    text = json.dumps([{"tokens": [f"w{n}]"], "tags": ["X"]} for n in range(30)], indent=indent)
    assert read("a.json", text) == [[(f"w{n}]", "X")] for n in range(30)]
    for cut in (1, 9):
        line = text[:-cut].count("\n") + 1
        assert f"line {line}: " in refusal("a.json", text[:-cut])
    assert "object 30: token 1 is empty" in refusal("a.json", text.replace("w29]", ""))


def test_what_the_tools_import(write, convert):
    path = write("a.tsv", "Ana\tB_PER\nvive\tO\n\nhoy\t_\n")
    assert convert(path, "--output-format", "doccano").splitlines() == [
        '{"text": "Ana vive", "label": [[0, 3, "PER"]]}',
        '{"text": "hoy"}',
    ]
    first, second = json.loads(convert(path, "--output-format", "label-studio"))
    span = {"id": "span1", "to_name": "text", **result(0, 3, "PER")}
    assert first == {"data": {"text": "Ana vive"}, "annotations": [{"result": [span]}]}
    assert second == {"data": {"text": "hoy"}}
    with pytest.raises(InputError, match="plain ones. Use --output-format jsonl"):
        convert(write("a.tsv", "Ana\tNOUN\n"), "--output-format", "doccano")


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "label": [[0, 3, "PER"], [15, 19, "LOC"]]},
        {
            "text": TEXT,
            "spans": [
                result(0, 3, "PER")["value"],
                result(14, 18, "LOC")["value"] | {"start": 15, "end": 19},
            ],
        },
    ],
)
def test_offsets_that_count_utf_16_units(record, exported, caplog):
    assert exported([record]) == ["[Ana]PER vive 😀 en [Lugo]LOC"]
    assert "only as UTF-16 units" in caplog.text


def test_a_long_text_is_learnt_and_converted_sentence_by_sentence(write, read, convert):
    text = "Ana likes Yes! Band a lot. " * 10
    spans = [[27 * i + 10, 27 * i + 19, "ORG"] for i in range(10)]
    line = json.dumps({"text": text, "label": spans})
    tags = ["O", "O", "B-ORG", "I-ORG", "I-ORG", "O", "O", "O"]
    assert read("a.jsonl", line) == [list(zip("Ana likes Yes ! Band a lot .".split(), tags))] * 10
    assert convert(write("a.jsonl", line), output="b.tsv").count("\n\n") == 10
    assert json.loads(convert(write("a.jsonl", line)))["tags"] == tags * 10


def test_a_text_without_spaces_draws_a_warning(exported, caplog):
    exported([{"text": "我住在北京。", "label": []}])
    assert "has no spaces" in caplog.text and "--language" in caplog.text
