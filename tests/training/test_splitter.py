"""A learned splitter, from training to the commands that use it."""

import io
import json
import random
import weakref
from itertools import pairwise

import conllu
import numpy
import pytest
import regex
import torch

from at_allennlp import Tagger
from at_allennlp.evaluation.text_scores import split_anew
from at_allennlp.formats.conllu.treebank_text import read_written, text_of
from at_allennlp.formats.source import Source
from at_allennlp.formats.text import read_text
from at_allennlp.runtime import splitter as splitter_module
from at_allennlp.splitting.rules.characters import visible
from at_allennlp.training.splitter import fit_splitter

STORY = "On parle du pain. Il voit des pommes.\nParlez-lui au port de New\nYork."
WORDS = "On parle de le pain . | Il voit des pommes . | Parlez -lui à le port de New York ."


def rows(tokens):
    """Each token is `form`, or `form=word+word`; `~` at its end means no space after it."""
    lines, number = [], 1
    for token in tokens:
        misc = "SpaceAfter=No" if token.endswith("~") else "_"
        form, _, words = token.rstrip("~").partition("=")
        if words:
            last = number + words.count("+")
            lines.append([f"{number}-{last}", form, *"_______", misc])
        for word in (words or form).split("+"):
            tag = "PUNCT" if word in ".,!" else "ADP" if word in ("de", "à") else "X"
            lines.append([str(number), word, "_", tag, *"_____", "_" if words else misc])
            number += 1
    return "".join("\t".join(line) + "\n" for line in lines) + "\n"


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    """`des` is two words after `parle` alone, and any verb in -ez may take a pronoun."""
    draw, folder = random.Random(0), tmp_path_factory.mktemp("contractions")

    def stem():
        return "".join(draw.choice("bcdfglmnprstv") + draw.choice("aeiou") for _ in range(2))

    def sentence():
        who, noun = draw.choice(["On", "Il"]), draw.choice(["pain", "pommes", "port", stem()])
        verb = stem().title() + "ez"
        start = draw.choice(
            [
                [who, "parle", "du=de+le"],
                [who, "parle", "des=de+les"],
                [who, "voit", "des"],
                [who, "voit", "l'~"],
                [f"{verb}-lui={verb}+-lui", "au=à+le"],
            ]
        )
        end = draw.choice([[f"{noun}~"], [noun, "de", "New York~"], [f"{noun}~", ",", "ici~"]])
        return rows([*start, *end, "."])

    found = {}
    for name, count in (("train", 300), ("validation", 30), ("test", 30)):
        found[f"{name}_data_path"] = str(path := folder / f"{name}.conllu")
        path.write_text("".join(sentence() for _ in range(count)), encoding="utf-8")
    return found


@pytest.fixture(scope="module")
def run(train, paths):
    return train("ud_full_baseline", {**paths, "trainer.num_epochs": 15})


@pytest.fixture(scope="module")
def tagger(run):
    return Tagger.load(run)


@pytest.fixture
def story(tmp_path):
    (path := tmp_path / "story.txt").write_text(STORY, encoding="utf-8")
    return path


def split(text, splitter):
    return list(read_text(Source(io.BytesIO(text.encode()), ""), "xx", splitter))


def shown(sentences):
    return " | ".join(" ".join(sentence.tokens) for sentence in sentences)


@pytest.mark.parametrize("model", ["tagger.zip", "model.tar.gz"])
def test_words_are_the_treebanks_in_context_and_by_pattern(run, model):
    tagger = Tagger.load(run / model)
    first, *_, last = sentences = tagger.tag_text(STORY)
    assert shown(sentences) == WORDS and last.tokens[-2] == "New York"
    assert first.multiwords == [(2, 4, "du")] and first.offsets[2:4] == [(9, 11), (9, 11)]
    assert last.offsets[:2] == [(38, 44), (44, 48)]
    assert shown(tagger.tag_text("Il parle des pommes.")) == "Il parle de les pommes ."


def test_a_splitter_copes_with_what_its_treebank_never_showed(tagger):
    content = "Il voit Dr. Pain.[1] On parle du\npom-\nmes.\n1. Il voit le port."
    expected = "Il voit Dr. Pain . [ 1 ] | On parle de le pommes . | 1 . Il voit le port ."
    assert shown(tagger.tag_text(content)) == expected


def test_tag_writes_ranges_spacing_and_offsets(cli, run, story):
    status, out, _ = cli("tag", run, story)
    first, _, last = conllu.parse(out)
    assert status == 0 and last.metadata["text"] == "Parlez-lui au port de New York."
    assert [token["id"] for token in first] == [1, 2, (3, "-", 4), 3, 4, 5, 6]
    assert first[2]["misc"] == {"TokenRange": "9:11"} and first[3]["upos"] == "ADP"
    assert first[5]["misc"] == {"SpaceAfter": "No", "TokenRange": "12:16"}


def test_flags_force_the_rules_and_end_sentences_at_lines(cli, run, story):
    def words(*flags):
        out = cli("tag", run, story, "--output-format", "jsonl", *flags)[1]
        return [json.loads(line)["tokens"] for line in out.splitlines()]

    assert words("--rules")[0] == ["On", "parle", "du", "pain", "."]
    assert (
        words("--split-at-lines")[-1] == words("--split-at-lines", "--rules")[-1] == ["York", "."]
    )
    assert cli("convert", story, "--split-at-lines")[1].count("\n\n") == 4


def test_a_language_alone_leaves_the_splitter_and_says_so(tagger, caplog):
    assert shown(tagger.tag_text(STORY, language="fr")) == WORDS
    assert "add --rules" in caplog.text


def test_a_json_sentence_is_split_alike_by_tag_and_the_predictor(cli, run, tmp_path):
    from allennlp.predictors import Predictor

    record, expected = {"sentence": "On parle du pain."}, "On parle de le pain .".split()
    (path := tmp_path / "in.jsonl").write_text(json.dumps(record))
    tagged = json.loads(cli("tag", run, path)[1])
    assert tagged["tokens"] == expected
    assert tagged["multiwords"] == [{"start": 2, "end": 4, "form": "du"}]
    assert Predictor.from_path(run / "model.tar.gz").predict_json(record)["tokens"] == expected


def test_no_character_is_lost_or_changed_and_no_grapheme_is_cut(tagger):
    parts = [*"du des au Parlez-lui New York . , l' ’ 12 中文 e\u0301 ẹ̀ 👩🏽‍🚀 🇫🇷 कि İ ß".split()]
    parts += [" ", " ", " ", "\n", "\r\n", "\n\n", "\t", "\xa0", "\xad", "\u200b", "\u0301"]
    draw = random.Random(0)
    for _ in range(300):
        text = "".join(draw.choices(parts, k=draw.randint(1, 30)))
        cuts, forms = {cluster.start() for cluster in regex.finditer(r"\X", text)}, []
        for sentence in split(text, tagger.network.splitter):
            assert all(word and word == word.strip() for word in sentence.words)
            for first, last, form in sentence.tokens():
                start, end = sentence.offsets[first][0], sentence.offsets[last - 1][1]
                assert visible(text[start:end]) == visible(form)
                assert end == len(text) or end in cuts
                forms.append(form)
        assert visible("".join(forms)) == visible(text), ascii(text)


def test_a_token_that_training_never_left_whole_is_always_expanded(paths):
    untrained = splitter_module.Splitter(fit_splitter(read_written(paths["train_data_path"]), 0))
    untrained._session = lambda inputs: 9 * numpy.eye(1, 8).repeat(len(inputs["rows"]), axis=0)
    always, sometimes = split(" Du\n\ndes", untrained)
    assert (always.words, always.offsets) == (["De", "le"], [(1, 3), (1, 3)])
    assert sometimes.words == ["des"]


def test_a_long_text_streams_and_is_split_as_a_whole(tagger, paths, monkeypatch):
    content = text_of(read_written(paths["train_data_path"])).encode() * 40
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    source = Source(io.BytesIO(content), "")
    sentences = read_text(source, "xx", tagger.network.splitter)
    first = next(sentences)
    assert source.characters_read < len(content) / 2
    in_blocks = [first, *sentences]
    assert len(in_blocks) == 300 * 40
    assert all(a.offsets[-1][1] < b.offsets[0][0] for a, b in pairwise(in_blocks))
    monkeypatch.setattr("at_allennlp.formats.text._BLOCK", 2 * len(content))
    assert in_blocks == split(content.decode(), tagger.network.splitter)


def test_text_without_stops_is_still_cut_into_sentences(tagger):
    sentences = tagger.tag_text("pain de " * 2000, confidences=False)
    assert sum(len(each.tokens) for each in sentences) == 4000
    assert max(len(each.tokens) for each in sentences) <= 500


def test_ordinary_punctuation_is_split_where_the_treebank_spaces_every_mark(paths):
    written = [
        each._replace(tokens=[token._replace(space_after=True) for token in each.tokens])
        for each in read_written(paths["train_data_path"])
    ]
    torch.manual_seed(0)
    learnt = splitter_module.Splitter(fit_splitter(written, epochs=15))
    ordinary = [
        each
        for each in read_written(paths["test_data_path"])
        if "l'" not in each.words  # This treebank has a space after it too.
    ]
    scores = split_anew(ordinary, learnt).scores
    assert scores["Tokens"] == scores["Sentences"] == 1


def test_evaluate_starts_from_the_text(cli, run, paths, tmp_path):
    def scores(*flags):
        file = tmp_path / "scores.json"
        gold = paths["test_data_path"]
        status, out, _ = cli("evaluate", run, gold, "--from-text", "--output-file", file, *flags)
        assert status == 0 and "Sentences" in out
        return json.loads(file.read_text())

    learnt, rules = scores(), scores("--rules")
    assert learnt["Words"] == learnt["Sentences"] == learnt["UPOS"] == 1
    assert rules["UPOS"] <= rules["Words"] < 0.9


def test_a_corpus_without_spacing_gets_no_splitter(cli, full_run, treebank):
    assert "this model gets no splitter" in (full_run / "out.log").read_text()
    assert Tagger.load(full_run).network.splitter is None
    status, _, err = cli("evaluate", full_run, treebank["test_data_path"], "--from-text")
    assert status == 1 and "Drop --from-text" in err


def test_the_text_line_outranks_space_after(tmp_path):
    path = tmp_path / "a.conllu"
    second = "# newpar\n# text = other words\n" + rows(["c~", "!"])
    path.write_text("# text = a du.\n" + rows(["a~", "du=de+le", "."]) + second)
    assert text_of(read_written(path)) == "a du. \n\nc! "


def test_the_splitter_leaves_the_taggers_training_as_it_was(train, paths, metrics_of):
    runs = [train("ud_baseline", {**paths, "splitter": flag}) for flag in (True, False)]
    assert [Tagger.load(run).network.splitter is None for run in runs] == [False, True]
    assert len({metrics_of(run)["training_loss"] for run in runs}) == 1


@pytest.mark.parametrize("setting", [None, True])
def test_going_on_keeps_a_splitter_that_a_new_one_does_not_beat(train, run, paths, setting):
    settings = {**paths, "start_from": str(run), "splitter": setting, "trainer.num_epochs": 1}
    assert shown(Tagger.load(train("ud_full_baseline", settings)).tag_text(STORY)) == WORDS


@pytest.mark.parametrize("model", ["tagger.zip", "model.tar.gz"])
def test_a_curly_apostrophe_is_tagged_as_the_straight_one(run, model):
    tagger = Tagger.load(run / model)
    (straight,), (curly,) = (tagger.tag_text(f"Il voit l{mark}eau.") for mark in "'’")
    assert curly.tokens[2] == "l’" and curly.confidences == straight.confidences


def test_a_dropped_taggers_splitter_is_freed_at_once(run):
    alphabet = weakref.ref(Tagger.load(run).network.splitter._alphabet)
    assert alphabet() is None
