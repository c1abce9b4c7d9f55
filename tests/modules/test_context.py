import json
import os
import pickle
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy
import pytest
import torch
import transformers
from allennlp.common import file_utils
from allennlp.common.checks import ConfigurationError

from at_allennlp import Tagger
from at_allennlp.errors import InputError
from at_allennlp.formats.passages import WordsInPassage
from at_allennlp.modules.inputs.context.encoder import STAND_IN
from at_allennlp.modules.inputs.context.source import EncoderSource
from at_allennlp.modules.inputs.context.states import States
from at_allennlp.report.runs import find_runs
from at_allennlp.runtime.context import Encoder, Excerpt, Passage, windows_of
from at_allennlp.words.packing import Packing
from at_allennlp.words.pieces import Pieces, has_no_case, usually_cased

STORED = Path(__file__).parents[2] / "fixtures" / "archives"


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(file_utils, "CACHE_ROOT", tmp_path_factory.mktemp("cache"))
        yield file_utils.CACHE_ROOT


@pytest.fixture(scope="module")
def encoder_folder(tiny_transformer, tmp_path_factory):
    """Two layers, with weights large enough that a state depends on the other words."""
    folder = tmp_path_factory.mktemp("encoder") / "bert"
    shutil.copytree(tiny_transformer, folder)
    config = transformers.BertConfig.from_pretrained(folder, initializer_range=0.5)
    config.num_hidden_layers = 2
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def settings(encoder_folder, span_file, tmp_path_factory):
    path = tmp_path_factory.mktemp("documents") / "places.tsv"
    sentences = span_file.read_text().split("\n\n")
    marked = (
        f"-DOCSTART-\tO\n\n{each}" if n % 3 == 0 else each for n, each in enumerate(sentences)
    )
    path.write_text("\n\n".join(marked))
    return {
        "train_data_path": str(path),
        "test_data_path": str(path),
        "model.context.model_name": str(encoder_folder),
        "model.context.layers": [1],
    }


@pytest.fixture(scope="module")
def run(train, settings):
    return train("context/columns_at", settings)


@pytest.fixture
def texts_read(monkeypatch):
    read, states = [], Encoder.states

    def recording(self, excerpts):
        passages = dict.fromkeys(each.passage.words for each in excerpts)
        read.extend(" ".join(words) for words in passages if "Lyon" not in words)
        return states(self, excerpts)

    monkeypatch.setattr(Encoder, "states", recording)
    return read


def whole(*texts):
    return [Excerpt(Passage(tuple(words)), 0, len(words)) for words in texts]


def opened(folder, layers, rounded=True):
    source = EncoderSource.found(str(folder), None, layers)
    source.rounded = rounded
    return source.open(torch.device("cpu"))


@pytest.mark.parametrize("width", [1, 2, 8, 12, 508])
def test_windows_keep_each_piece_once(width):
    for count in [*range(1, 60), 509, 2000]:
        pieces, windows = range(count), list(windows_of(count, width))
        assert [piece for read, used in windows for piece in pieces[read][used]] == list(pieces)
        assert max(len(pieces[read]) for read, _ in windows) <= width


@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.parametrize("family", ["Bert", "Roberta", "XLMRoberta"])
def test_a_state_is_the_mean_of_the_whole_models_pieces_and_layers(
    tiny_transformer, tmp_path, family, rounded
):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_transformer)
    tokenizer.save_pretrained(tmp_path)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = getattr(transformers, f"{family}Config")(
        vocab_size=len(tokenizer), num_hidden_layers=2, initializer_range=0.2, **sizes
    )
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained(tmp_path)
    ids = torch.tensor([tokenizer("le cat").input_ids])  # [CLS] le c ##a ##t [SEP]
    layers = model(ids, output_hidden_states=True).hidden_states
    for chosen in ([1], [1, 2]):
        pieces = sum(layers[n][0] for n in chosen).detach() / len(chosen)
        texts = whole(["le", "cat"], ["a", "longer", "one"])
        states = opened(tmp_path, chosen, rounded).states(texts)[0]
        numpy.testing.assert_allclose(states, [pieces[1], pieces[2:5].mean(0)], atol=0.1)


def test_a_texts_states_do_not_depend_on_the_batch(encoder_folder):
    encoder = opened(encoder_folder, [2])
    texts = whole(*(["le", "chat", "dort", "ici"][: 1 + n % 4] * (1 + n) for n in range(30)))
    for text, states in zip(texts, encoder.states(texts)):
        assert numpy.array_equal(states, encoder.states([text])[0])


@pytest.mark.parametrize("rounded", [False, True])
def test_every_word_of_a_long_or_odd_sentence_gets_a_state(encoder_folder, rounded):
    words = ["\u200b", "[SEP]", "a" * 60, *["le", "chat"] * 40]
    (states,) = opened(encoder_folder, [2], rounded).states(whole(words))
    assert states.shape == (len(words), 16)
    assert numpy.isfinite(states).all() and states.any(1).all()


def test_filling_the_cache_goes_on_where_it_stopped(encoder_folder, texts_read, monkeypatch):
    monkeypatch.setattr("at_allennlp.modules.inputs.context.states.WORDS_AT_ONCE", 1)
    encoder = opened(encoder_folder, [1])

    def failing(excerpts):
        if len(texts_read) == 2:
            raise KeyboardInterrupt
        return encoder.states(excerpts)

    with pytest.raises(KeyboardInterrupt):
        States("resumed", failing).fill_cache(whole(*"abc"))
    States("resumed", encoder.states).fill_cache(whole(*"abc"))
    assert texts_read == ["a", "b", "c"]


def test_a_damaged_cache_is_named(encoder_folder):
    states = States("damaged", None)
    states._cache.path.parent.mkdir(exist_ok=True)
    states._cache.path.write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="If it is damaged, delete it"):
        states.of(whole("a"), save=False)


def test_another_seed_reads_no_sentence_again(run, train, settings, texts_read):
    train("context/columns_baseline", {**settings, "random_seed": 2})
    assert texts_read == []


def test_scores_do_not_depend_on_what_the_cache_held(run, train, settings, metrics_of):
    again = train("context/columns_at", settings)
    assert metrics_of(again)["test_loss"] == metrics_of(run)["test_loss"]


def test_the_archive_holds_no_encoder_and_scores_as_the_run_did(run, settings, cli, metrics_of):
    assert not [name for name in torch.load(run / "best.th") if name.startswith("context")]
    output = run / "scores.json"
    cli("evaluate", run / "model.tar.gz", settings["test_data_path"], "--output-file", output)
    assert json.loads(output.read_text())["accuracy"] == metrics_of(run)["test_accuracy"]


def test_tagging_reads_neighbours_and_keeps_nothing(run, cli, tmp_path, texts_read):
    (tmp_path / "story.txt").write_text("Ada visits Oslo. Jo links Lima.")
    assert cli("tag", run, tmp_path / "story.txt")[0] == 0
    Tagger.load(run).tag_text("Ada visits Oslo. Jo links Lima.")
    assert texts_read == ["Ada visits Oslo . Jo links Lima ."] * 2


def test_a_model_trained_without_documents_reads_sentences_alone(
    train, settings, span_file, texts_read
):
    run = train("context/columns_at", {**settings, "train_data_path": str(span_file)})
    texts_read.clear()
    Tagger.load(run).tag_text("Ada visits Oslo. Jo links Lima.")
    assert texts_read == ["Ada visits Oslo .", "Jo links Lima ."]


def test_a_report_sees_the_passages_that_the_run_was_scored_on(run):
    words = find_runs([run], [])[0].text("test").words
    assert isinstance(words[1], WordsInPassage)
    assert list(words[1].passage) == words[0] + words[1] + words[2]


def test_the_adversary_reaches_the_states(train, settings, metrics_of):
    adversary = {"type": "adversarial", "embeddings": ["context"], "share_dropout": True}
    run = train("context/columns_at", {**settings, "trainer.callbacks": [adversary]})
    metrics = metrics_of(run, "metrics_epoch_1.json")
    assert metrics["training_adversarial_loss"] > metrics["training_clean_loss"]


def test_a_folder_stands_in_only_for_the_same_encoder(
    run, tiny_transformer, encoder_folder, tmp_path, monkeypatch
):
    sentence, archive = [["Jo", "likes", "Oslo"]], run / "model.tar.gz"
    expected = Tagger.load(archive).tag(sentence)
    monkeypatch.setattr(file_utils, "CACHE_ROOT", tmp_path / "another machine")
    moved = encoder_folder.rename(tmp_path / "moved")
    try:
        with pytest.raises(InputError, match=f"{STAND_IN} .* `hf download"):
            Tagger.load(archive).tag(sentence)
        monkeypatch.setenv(STAND_IN, str(tiny_transformer))
        with pytest.raises(InputError, match="not the encoder that this model was trained with"):
            Tagger.load(archive).tag(sentence)
        monkeypatch.setenv(STAND_IN, str(moved))
        assert Tagger.load(archive).tag(sentence) == expected
    finally:
        moved.rename(encoder_folder)


def test_training_goes_on_from_a_contextual_model(run, train, span_file, metrics_of):
    later = train("columns_at", {"train_data_path": str(span_file), "start_from": str(run)})
    assert Tagger.load(later / "model.tar.gz").network.model.context.layers == [1]


def assert_export_agrees(run):
    text = "Ada visits Oslo. JO LINKS LIMA. Москва near " + "the ferries and " * 30 + "Cape Verde."
    export, archive = (Tagger.load(run / name) for name in ("tagger.zip", "model.tar.gz"))
    for found, wanted in zip(export.tag_text(text, 2), archive.tag_text(text, 2), strict=True):
        assert found.tags == wanted.tags and found.n_best[1].tags == wanted.n_best[1].tags
        assert found.confidences == pytest.approx(wanted.confidences, abs=0.005)


def test_the_export_tags_as_the_archive_does(run):
    assert_export_agrees(run)


def test_a_model_of_states_alone_is_exported(train, settings):
    nothing_else = {"model.word_embedding": None, "model.character_encoder": None}
    assert_export_agrees(train("context/columns_baseline", settings | nothing_else))


@pytest.mark.parametrize("name", ["tagger.zip", "model.tar.gz"])
def test_a_tagger_and_its_results_pass_through_pickles(run, name, tmp_path):
    path, text = shutil.copy(run / name, tmp_path), "Ada visits Oslo. Jo March visits Lima."
    tagger = Tagger.load(path)
    os.remove(path)
    results = pickle.loads(pickle.dumps(tagger)).tag_text(text)
    assert pickle.loads(pickle.dumps(results)) == tagger.tag_text(text)


def test_the_export_needs_no_torch_encoder_or_cache(run, tmp_path):
    program = (
        "import sys; sys.modules.update(torch=None, transformers=None, onnx=None)"
        "\nfrom at_allennlp import Tagger"
        "\nprint(*Tagger.load(sys.argv[1]).tag([['Jo', 'likes', 'Oslo']])[0].tags)"
    )
    elsewhere = os.environ | {"ALLENNLP_CACHE_ROOT": str(tmp_path), STAND_IN: str(tmp_path)}
    command = [sys.executable, "-c", program, run / "tagger.zip"]
    printed = subprocess.check_output(command, env=elsewhere, text=True)
    assert printed.split() == Tagger.load(run).tag([["Jo", "likes", "Oslo"]])[0].tags


def test_the_export_names_its_encoder_and_no_path(run, encoder_folder):
    with zipfile.ZipFile(run / "tagger.zip") as export:
        assert json.loads(export.read("encoder/source.json"))["model_name"] == "bert"
        path = str(encoder_folder.parent).encode()
        assert not [name for name in export.namelist() if path in export.read(name)]


def test_a_released_archive_is_exported_without_its_corpus(cli, tmp_path, monkeypatch):
    monkeypatch.setenv(STAND_IN, str(STORED / "encoder"))
    status, _, error = cli("export", STORED / "format_2_context.tar.gz", "-o", tmp_path / "new.zip")
    assert status == 0, error
    given = json.loads((STORED / "format_2_context.json").read_bytes())
    found = Tagger.load(tmp_path / "new.zip").tag_text(given["text"])
    assert [each.tags for each in found] == [each["tags"] for each in given["tag_text"]]


def test_another_kind_of_encoder_trains_and_is_refused_an_export_by_name(
    train, settings, tiny_transformer, cli, tmp_path
):
    transformers.AutoTokenizer.from_pretrained(tiny_transformer).save_pretrained(tmp_path / "small")
    config = transformers.DistilBertConfig(64, n_layers=1, n_heads=2, dim=16, hidden_dim=16)
    transformers.DistilBertModel(config).save_pretrained(tmp_path / "small")
    name = {"model.context.model_name": str(tmp_path / "small")}
    run = train("context/columns_baseline", settings | name)
    assert len(Tagger.load(run).tag([["Jo", "likes", "Oslo"]])[0].tags) == 3
    status, _, error = cli("export", run, "-o", tmp_path / "tagger.zip")
    assert status and "type distilbert" in error and "`teacher`" in error


def test_a_layer_that_the_encoder_lacks_is_refused(train, settings):
    with pytest.raises((ConfigurationError, InputError), match="has only 2 layers"):
        train("context/columns_at", {**settings, "model.context.layers": [8]})


def test_text_with_no_case_is_read_in_its_usual_casing():
    commonest_first = ["the", ".", "visits", "Oslo", "NATO", "ırmak", "İzmir"]

    def split(words):
        ids = [commonest_first.index(word) if word in commonest_first else 999 for word in words]
        return Pieces(numpy.array(ids), Packing([1] * len(ids)))

    for change in (str.upper, str.lower, str.title):
        words = change('" the nato visits oslo . the').split()
        assert has_no_case(words)
        assert usually_cased(words, split) == '" The NATO visits Oslo . The'.split()
    assert usually_cased(["İZMİR", "IRMAK"], split) == ["İzmir", "ırmak"]
    assert not any(map(has_no_case, (["The", "end"], ["Jo", "March"], ["北京", "1998"])))


def test_the_encoder_reads_the_sentences_that_an_edit_recased(
    train, settings, span_file, texts_read, tmp_path, monkeypatch
):
    monkeypatch.setattr(file_utils, "CACHE_ROOT", tmp_path)
    for config, reads_copies in (("baseline", False), ("at", True)):
        train(f"context/columns_{config}", {**settings, "train_data_path": str(span_file)})
        assert any("oslo" in text for text in texts_read) == reads_copies
