import json
import shutil

import numpy
import pytest
import torch
import transformers
from allennlp.common import file_utils
from allennlp.common.checks import ConfigurationError

from at_allennlp import Tagger
from at_allennlp.errors import InputError
from at_allennlp.formats.passages import WordsInPassage
from at_allennlp.modules.inputs.context import encoder as encoders
from at_allennlp.modules.inputs.context.encoder import STAND_IN, FrozenEncoder, windows_of
from at_allennlp.modules.inputs.context.states import Excerpt, States
from at_allennlp.report.runs import find_runs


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
    read, states = [], FrozenEncoder.states

    def recording(self, texts):
        read.extend(" ".join(words) for words in texts if "Lyon" not in words)
        return states(self, texts)

    monkeypatch.setattr(FrozenEncoder, "states", recording)
    return read


@pytest.mark.parametrize("width", [1, 2, 8, 12, 508])
def test_windows_keep_each_piece_once(width):
    for pieces in [*range(1, 60), 509, 2000]:
        windows = list(windows_of(0, pieces, width))
        assert [piece for window in windows for piece in window.kept] == list(range(pieces))
        for _, start, end, kept in windows:
            assert 0 <= start <= kept.start < kept.stop <= end <= min(start + width, pieces)


def test_a_state_is_the_mean_of_the_whole_models_pieces_and_layers(encoder_folder, monkeypatch):
    monkeypatch.setattr(encoders, "_cpu_has_bfloat16", bool)
    inputs = transformers.AutoTokenizer.from_pretrained(encoder_folder)(
        "le cat", return_tensors="pt"
    )
    model = transformers.AutoModel.from_pretrained(encoder_folder)
    layers = model(**inputs, output_hidden_states=True).hidden_states
    for chosen in ([1], [1, 2]):
        pieces = sum(layers[n][0] for n in chosen).detach() / len(chosen)  # [CLS] le c ##a ##t
        texts = [["le", "cat"], ["a", "longer", "one"]]
        states = FrozenEncoder(str(encoder_folder), None, chosen).states(texts)[0]
        numpy.testing.assert_allclose(states, [pieces[1], pieces[2:5].mean(0)], atol=5e-3)


def test_every_word_of_a_long_or_odd_sentence_gets_a_state(encoder_folder):
    words = ["\u200b", "a" * 60, *["le", "chat"] * 40]
    states = FrozenEncoder(str(encoder_folder), None, [2]).states([words])[0]
    assert states.shape == (len(words), 16)
    assert numpy.isfinite(states).all() and states.any(1).all()


def test_filling_the_cache_goes_on_where_it_stopped(encoder_folder, texts_read, monkeypatch):
    monkeypatch.setattr("at_allennlp.modules.cache._WORDS_AT_ONCE", 1)
    encoder = FrozenEncoder(str(encoder_folder), None, [1])
    excerpts = [Excerpt((word,), 0, 1) for word in "abc"]

    def failing():
        if len(texts_read) == 2:
            raise KeyboardInterrupt
        return encoder

    with pytest.raises(KeyboardInterrupt):
        States("resumed", failing).keep(excerpts)
    States("resumed", lambda: encoder).keep(excerpts)
    assert texts_read == ["a", "b", "c"]


def test_a_damaged_cache_is_named(encoder_folder):
    states = States("damaged", None)
    states._kept.path.parent.mkdir(exist_ok=True)
    states._kept.path.write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="If it is damaged, delete it"):
        states.of([Excerpt(("a",), 0, 1)], keep=False)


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
    run, encoder_folder, tiny_transformer, tmp_path, monkeypatch
):
    sentence = [["Jo", "likes", "Oslo"]]
    expected = Tagger.load(run).tag(sentence)
    moved = encoder_folder.rename(tmp_path / "moved")
    try:
        with pytest.raises(InputError, match=f"huggingface-cli download .*{STAND_IN}"):
            Tagger.load(run).tag(sentence)
        monkeypatch.setenv(STAND_IN, str(moved))
        assert Tagger.load(run).tag(sentence) == expected
        monkeypatch.setenv(STAND_IN, str(tiny_transformer))
        with pytest.raises(InputError, match="not the encoder that this model was trained with"):
            Tagger.load(run).tag(sentence)
    finally:
        moved.rename(encoder_folder)


def test_training_goes_on_from_a_contextual_model(run, train, span_file, metrics_of):
    later = train("columns_at", {"train_data_path": str(span_file), "start_from": str(run)})
    assert Tagger.load(later).network.model.context.layers == [1]


def test_an_export_is_refused_with_the_way_to_distil(run, cli, tmp_path):
    status, _, error = cli("export", run, "-o", tmp_path / "tagger.zip")
    assert status and "`teacher`" in error


def test_a_layer_that_the_encoder_lacks_is_refused(train, settings):
    with pytest.raises((ConfigurationError, InputError), match="has only 2 layers"):
        train("context/columns_at", {**settings, "model.context.layers": [8]})
