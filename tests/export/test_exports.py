"""An export gives what its archive gives, and needs no torch."""

import gc
import io
import json
import random
import shutil
import subprocess
import sys
import tracemalloc
import zipfile
from itertools import cycle, islice
from pathlib import Path

import numpy
import onnx
import pytest
import torch

from at_allennlp import Tagger
from at_allennlp.data.readers import ColumnReader
from at_allennlp.errors import InputError
from at_allennlp.export.writing import write_export
from at_allennlp.formats.reading import read_sentences
from at_allennlp.models.network import TorchNetwork
from at_allennlp.runtime.exported.container import open_members, write_members

ARCHIVES = Path(__file__).parents[2] / "fixtures" / "archives"
SENTENCES = [
    ["Owls", "hunt", "MICE", "."],
    ["Go"],
    ["OWLS", "HUNT", "MICE", "."],
    ["owls", "hunt", "."],
    ["The", "Owls", "Hunt", "The", "MICE", "."],
    [],
    ["The", "étonné", "e\u0301tonne\u0301", "猫", " ", "x" * 300, "owls"] * 9,
    ["ferries", "link", "Cape", "Verde", "Lima", "and", "Jo", "March"],
]


def assert_same_results(export, archive, sentences=SENTENCES, n_best=0, tolerance=2e-3):
    assert (export.labels, export.columns) == (archive.labels, archive.columns)
    assert export.network.read_options == archive.network.read_options
    for ours, theirs in zip(*(each.tag(sentences, n_best) for each in (export, archive))):
        for name, wanted in theirs.columns.items():
            found = ours.columns[name]
            assert found.tags == wanted.tags
            assert found.confidences == pytest.approx(wanted.confidences, abs=tolerance)
            for kind in ("spans", "n_best"):
                chances = [[e.probability for e in getattr(c, kind) or ()] for c in (found, wanted)]
                assert chances[0] == pytest.approx(chances[1], abs=tolerance)


@pytest.fixture
def both(tmp_path):
    """An untrained model, with weights large enough to tell words apart: (export, original)."""

    def export(model):
        for parameter in model.parameters():
            parameter.data *= 3
        write_export(model, ColumnReader(), {}, tmp_path, tmp_path / "tagger.zip")
        return Tagger.load(tmp_path / "tagger.zip"), Tagger(TorchNetwork(model, ColumnReader()))

    return export


@pytest.mark.parametrize("run", ["sample_run", "span_run", "full_run"])
def test_training_leaves_an_export_that_tags_as_the_archive_does(run, request, treebank):
    folder = request.getfixturevalue(run)
    export = Tagger.load(folder)
    assert export.network.is_exported
    metrics = json.loads((folder / "metrics.json").read_text())
    assert export.network.manifest["training"]["metrics"] == metrics
    unseen = [sentence.words for sentence in read_sentences(treebank["test_data_path"])]
    assert_same_results(export, Tagger.load(folder / "model.tar.gz"), SENTENCES + unseen, n_best=2)


def test_a_trained_export_in_integers_agrees_with_its_archive(train, sample_paths):
    run = train("sample_at", {"model.encoder.hidden_size": 64, "trainer.num_epochs": 5})
    with open_members(run / "tagger.zip") as members:
        assert all(b"MatMulInteger" in members[name] for name in ("words.onnx", "sentences.onnx"))
    gold = list(read_sentences(sample_paths["test_data_path"]))
    sentences = [each.words for each in gold] + [[w.upper() for w in each.words] for each in gold]
    ours, theirs = (Tagger.load(run / n).tag(sentences) for n in ("tagger.zip", "model.tar.gz"))

    def flat(results, field):
        return numpy.concatenate([getattr(each, field) for each in results])

    assert (flat(theirs[: len(gold)], "tags") == flat(gold, "tags")).mean() > 0.6
    assert (flat(ours, "tags") == flat(theirs, "tags")).mean() > 0.99
    assert numpy.abs(flat(ours, "confidences") - flat(theirs, "confidences")).mean() < 0.005


def test_straight_quotes_open_and_close_within_each_sentence(tiny, both):
    model, _ = tiny(["``/Q Owls/N hunt/V ''/R", "l'/D eau/N"])
    model.record.marks = {"``": 1, "''": 1, "'": 1}
    export, _ = both(model)
    given = [['"', "Owls", '"', '"'], ['"', "l’", "eau"]]
    read = [["``", "Owls", "''", "``"], ["``", "l'", "eau"]]
    for ours, wanted in zip(export.tag(given), export.tag(read), strict=True):
        assert ours.confidences == pytest.approx(wanted.confidences, abs=1e-6)


@pytest.mark.parametrize(
    "settings",
    [
        {"encoder": None},
        {"encoder": None, "inputs": {"casing": {"type": "casing"}}},
        {"inputs": {"casing": {"type": "casing"}}},
        {"encoder": {"type": "lstm", "hidden_size": 4, "num_layers": 3, "bias": False}},
        {
            "encoder": {
                "type": "fast_lstm",
                "hidden_size": 4,
                "num_layers": 2,
                "bidirectional": True,
            }
        },
        {"character_encoder": None, "ignore_case": True},
        {"word_embedding": None, "standardize": False},
        {"word_embedding": {"type": "embedding", "embedding_dim": 3, "vocab_namespace": "words"}},
        {"decoder": {"type": "softmax"}},
        {
            "character_encoder": {
                "type": "character_encoding",
                "embedding": {"embedding_dim": 4, "vocab_namespace": "characters"},
                "encoder": {"type": "lstm", "hidden_size": 3, "num_layers": 2},
            }
        },
    ],
)
def test_every_shape_of_model(tiny, both, settings):
    assert_same_results(*both(tiny(**settings)[0]))


def test_wide_layers_multiply_integers_and_stay_close(tiny, both, tmp_path):
    encoder = {"type": "fast_lstm", "hidden_size": 100, "num_layers": 2, "bidirectional": True}
    export, original = both(tiny(encoder=encoder)[0])
    assert_same_results(export, original, tolerance=0.02)
    with open_members(tmp_path / "tagger.zip") as members:
        assert b"Gemm" not in members["sentences.onnx"].replace(b"QGemm", b"")
    alone = export.tag(SENTENCES[:1])[0].confidences
    assert alone == pytest.approx(export.tag(SENTENCES)[0].confidences, abs=1e-6)


@pytest.mark.parametrize("absent", ["word_embedding", "character_encoder"])
def test_a_wide_layer_on_characters_alone_or_vectors_alone(tiny, both, absent):
    encoder = {"type": "fast_lstm", "hidden_size": 100, "bidirectional": True}
    assert_same_results(*both(tiny(encoder=encoder, **{absent: None})[0]), tolerance=0.02)


@pytest.mark.parametrize("bidirectional", [True, False])
def test_wide_and_deep_lstms_of_words_and_characters(tiny, both, bidirectional):
    lstm = {"type": "lstm", "hidden_size": 100, "num_layers": 3, "bidirectional": bidirectional}
    characters = {
        "type": "character_encoding",
        "embedding": {"embedding_dim": 4, "vocab_namespace": "characters"},
        "encoder": lstm,
    }
    model, _ = tiny(encoder=dict(lstm), character_encoder=characters)
    assert_same_results(*both(model), tolerance=0.02)


def test_a_files_vectors_serve_unseen_words(tiny, both, tmp_path):
    (tmp_path / "a.vec").write_text("owls 1 0 2\nmice 0 3 1\nferries 4 4 0\nlima -3 1 1\n")
    table = {"type": "word_table", "pretrained_file": str(tmp_path / "a.vec")}
    export, original = both(tiny(word_embedding=table, character_encoder=None)[0])
    assert_same_results(export, original, [*SENTENCES, ["Lima"]], tolerance=1e-3)
    listed, unlisted = export.tag([["Lima"], ["Quito"]])
    assert listed.confidences != pytest.approx(unlisted.confidences, abs=1e-5)


def test_subword_vectors_of_any_tokenizer(tiny, both, tiny_transformer, monkeypatch, tmp_path):
    monkeypatch.setenv("ALLENNLP_CACHE_ROOT", str(tmp_path))
    folder = shutil.copytree(tiny_transformer, tmp_path / "encoder")
    (folder / "README.md").write_text("---\nlicense: mit\n---\n")
    vectors = {"type": "subword_vectors", "model_name": str(folder), "recase": True}
    export, original = both(tiny(subword_vectors=vectors)[0])
    assert_same_results(export, original, tolerance=0.03)
    source = {"model_name": "encoder", "revision": None, "license": "mit"}
    assert export.network.manifest["pretrained"] == [source]


@pytest.fixture
def with_sentencepiece(tiny, both, tmp_path):
    """(export, original, tokenizer)"""
    import sentencepiece
    from safetensors.torch import save_file
    from tokenizers import SentencePieceUnigramTokenizer

    draw, model = random.Random(0), io.BytesIO()
    known = "Owls owls hunt the The quiet Mice mice hide Go too сова мышь охота".split()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(" ".join(draw.choices(known, k=6)) for _ in range(300)),
        model_writer=model,
        vocab_size=60,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    (source := tmp_path / "source").mkdir()
    (source / "pieces.model").write_bytes(model.getvalue())
    with pytest.MonkeyPatch.context() as patch:
        from sentencepiece import sentencepiece_model_pb2

        patch.setitem(sys.modules, "sentencepiece_model_pb2", sentencepiece_model_pb2)
        patch.setenv("ALLENNLP_CACHE_ROOT", str(tmp_path))
        tokenizer = SentencePieceUnigramTokenizer.from_spm(str(source / "pieces.model"))
        # As in XLM-R's own file.
        saved = json.loads(tokenizer.to_str())
        saved["normalizer"] = saved["normalizer"]["normalizers"][0]
        saved["model"]["vocab"].append(saved["model"]["vocab"][-1])  # Some list a piece twice.
        (source / "tokenizer.json").write_text(json.dumps(saved))
        (source / "config.json").write_text('{"model_type": "xlm-roberta"}')
        table = torch.randn(tokenizer.get_vocab_size() + 1, 8)
        save_file({"embeddings.word_embeddings.weight": table}, source / "model.safetensors")
        vectors = {"type": "subword_vectors", "model_name": str(source), "recase": True}
        return *both(tiny(subword_vectors=vectors)[0]), tokenizer


def test_the_pieces_of_every_script_are_kept(with_sentencepiece, tmp_path):
    export, original, tokenizer = with_sentencepiece
    assert "▁сова" in tokenizer.get_vocab()  # The corpus has no Cyrillic.
    sentences = [["Owls", "hide", "ｔｈｅ", "quietmice"], ["MICE", "сова"], ["сова"], ["мышь"]]
    assert_same_results(export, original, sentences, tolerance=0.01)
    assert len(export.tag([["сова", "\u200b"]])[0].tags) == 2
    name = "pieces/sentencepiece.model"
    with pytest.raises(InputError, match="is damaged"):
        Tagger.load(rewritten(tmp_path / "tagger.zip", tmp_path / "other.zip", name, b"no model"))


@pytest.mark.parametrize("name", ["format_1", "format_2"])
def test_archives_of_every_format_can_be_exported(name, cli, tmp_path):
    output = tmp_path / "old.zip"
    assert cli("export", ARCHIVES / f"{name}.tar.gz", "-o", output)[0] == 0
    expected = json.loads((ARCHIVES / f"{name}.json").read_text())
    archive = Tagger.load(ARCHIVES / f"{name}.tar.gz")
    assert_same_results(Tagger.load(output), archive, [expected["tokens"]], tolerance=0.02)


def test_an_export_of_format_1_still_opens():
    """fixtures/archives/README.md says how it was made. Never make it again: add a migration."""
    expected = json.loads((ARCHIVES / "format_2.json").read_text())
    (result,) = Tagger.load(ARCHIVES / "export_1.zip").tag([expected["tokens"]])
    for name, column in expected["columns"].items():
        assert result.columns[name].tags == column["tags"]
        assert result.columns[name].confidences == pytest.approx(column["confidences"], abs=0.02)


@pytest.mark.parametrize(
    "settings, part",
    [
        ({"encoder": {"type": "gru", "hidden_size": 4}}, "encoder, a GruSeq2SeqEncoder"),
        ({"encoder": {"type": "lstm", "hidden_size": 4, "stateful": True}}, "stateful encoder"),
    ],
)
def test_what_cannot_be_exported_is_named(tiny, both, settings, part, tmp_path):
    with pytest.raises(InputError, match=f"{part}.* distil"):
        both(tiny(**settings)[0])
    assert not list(tmp_path.iterdir())


def test_such_a_model_still_trains_and_tags_from_its_folder(train):
    run = train("sample_at", {"model.encoder.type": "gru", "trainer.num_epochs": 1})
    assert not (run / "tagger.zip").exists()
    assert len(Tagger.load(run).tag([["Le", "chat"]])[0].tags) == 2


def test_results_depend_on_neither_batches_nor_threads_nor_what_is_remembered(
    tiny, both, monkeypatch
):
    # Rows of 2,000 floats, of which a tagger remembers fewer than there are words here.
    export, original = both(tiny(word_embedding={"type": "word_table", "embedding_dim": 2000})[0])
    sentences = [[f"owl{n}", "hunt", f"{n % 50:0300}"] * (1 + n % 3) for n in range(2200)]
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    first, second = export.tag(sentences), export.tag(sentences)
    assert [each.tokens for each in first] == sentences
    for place, wanted in zip(range(0, 2200, 100), original.tag(sentences[::100])):
        for found in first[place], second[place]:
            assert found.confidences == pytest.approx(wanted.confidences, abs=2e-3)


@pytest.mark.parametrize("size", [4, 100])
def test_a_sentence_learns_nothing_of_the_others(tiny, both, size):
    encoder = {"type": "fast_lstm", "hidden_size": size, "num_layers": 2, "bidirectional": True}
    export, _ = both(tiny(encoder=encoder)[0])
    draw, known = random.Random(0), SENTENCES[0] + SENTENCES[-1]
    sentences = [draw.choices(known, k=draw.choice([1, 1, 2, 5, 30])) for _ in range(40)]
    for sentence, together in zip(sentences, export.tag(sentences), strict=True):
        (alone,) = export.tag([sentence])
        assert together.confidences == pytest.approx(alone.confidences, abs=1e-6)


def test_batches_are_tagged_lazily_and_may_be_empty(span_run, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    tagger, batches = Tagger.load(span_run), [SENTENCES, [], [[]], SENTENCES[::-1]]
    found = list(islice(tagger.tag_batches(cycle(batches)), 8))
    assert found == list(map(tagger.tag, batches * 2))


def left_to_the_collector(path):
    """Our objects that only a search for cycles frees, once a tagger has been dropped."""
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        Tagger.load(path).tag(SENTENCES)
        gc.collect()
        return [each for each in gc.garbage if type(each).__module__.startswith("at_allennlp")]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


def test_a_dropped_tagger_is_freed_at_once(full_run):
    assert left_to_the_collector(full_run) == []


def test_a_dropped_taggers_pieces_are_freed_at_once(with_sentencepiece, tmp_path):
    assert left_to_the_collector(tmp_path / "tagger.zip") == []


def test_the_graphs_are_valid_onnx(full_run):
    with zipfile.ZipFile(full_run / "tagger.zip") as file:
        graphs = [file.read(name) for name in file.namelist() if name.endswith(".onnx")]
    assert len(graphs) == 6
    for graph in graphs:
        onnx.checker.check_model(graph, full_check=True)


def test_damage_is_noticed_or_harmless(span_run, tmp_path):
    whole, path = (span_run / "tagger.zip").read_bytes(), tmp_path / "tagger.zip"
    expected, draw, refused = Tagger.load(span_run).tag(SENTENCES), random.Random(0), 0
    # The end holds the list of members, parts of which nothing reads.
    for place in [0, *draw.sample(range(len(whole)), 20), *range(-1, -900, -9)]:
        damaged = bytearray(whole)
        damaged[place] ^= 0x55
        path.write_bytes(damaged)
        try:
            assert Tagger.load(path).tag(SENTENCES) == expected
        except InputError as error:
            refused += str(path) in str(error)
    assert refused > 60
    for length in (0, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="is damaged"):
            Tagger.load(path)


def rewritten(source, target, name, content):
    """With None for its content, the member is left out."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for each in old.namelist():
            if (own := content if each == name else old.read(each)) is not None:
                new.writestr(each, own)
    return target


@pytest.mark.parametrize("name", ["sentences.onnx", "characters.json", "word_table/settings.json"])
def test_a_missing_member_is_noticed(span_run, tmp_path, name):
    path = rewritten(span_run / "tagger.zip", tmp_path / "other.zip", name, None)
    with pytest.raises(InputError, match=f"is damaged.*{name}"):
        Tagger.load(path)


def test_a_later_format_and_a_pickle_are_refused(span_run, tmp_path):
    source, target = span_run / "tagger.zip", tmp_path / "other.zip"
    with pytest.raises(InputError, match="format version 3.* Upgrade"):
        Tagger.load(rewritten(source, target, "export.json", '{"format_version": 3}'))
    numpy.save(pickled := io.BytesIO(), numpy.array([{}]))
    with pytest.raises(InputError, match="is damaged.*pickle"):
        Tagger.load(rewritten(source, target, "word_table/rows.npy", pickled.getvalue()))


@pytest.mark.parametrize("in_subgraph", [False, True])
def test_a_graph_that_would_read_a_file_is_refused(span_run, tmp_path, monkeypatch, in_subgraph):
    with open_members(span_run / "tagger.zip") as members:
        model = onnx.load_from_string(members["sentences.onnx"])
    bodies = [each.g for node in model.graph.node for each in node.attribute if each.name == "body"]
    tensor = (bodies[0] if in_subgraph else model.graph).initializer[0]
    (tmp_path / "private").write_bytes(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, "private")
    tensor.ClearField("raw_data")
    monkeypatch.chdir(tmp_path)
    changed = "sentences.onnx", model.SerializeToString()
    with pytest.raises(InputError, match="declares external data"):
        Tagger.load(rewritten(span_run / "tagger.zip", tmp_path / "other.zip", *changed))


def test_a_large_array_is_mapped_and_its_checksum_tested(tmp_path):
    table, path = numpy.arange(5_000_000, dtype=numpy.float32).reshape(-1, 100), tmp_path / "a.zip"
    with path.open("wb") as file:
        write_members(file, {"export.json": {"format_version": 2}, "é.json": 1, "a.npy": table})
    tracemalloc.start()
    with open_members(path) as members:
        mapped = members["a.npy"]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < table.nbytes / 3 and numpy.array_equal(mapped, table)
    damaged = bytearray(path.read_bytes())
    damaged[10_000_000] ^= 1
    (tmp_path / "b.zip").write_bytes(damaged)
    with pytest.raises(InputError, match="is damaged"), open_members(tmp_path / "b.zip") as members:
        members["a.npy"]


def test_an_export_has_no_path_and_no_list_in_the_corpus_order(full_run, treebank):
    with open_members(full_run / "tagger.zip") as members:
        data = {name: members[name] for name in members if name.endswith(".json")}
    text = json.dumps(data)
    assert "train.conllu" in text
    assert Path(treebank["train_data_path"]).parent.name not in text and full_run.name not in text
    lemmas = [
        word for word, _, _, count, *_ in data["heads/lemma/settings.json"]["lexicon"] if count == 1
    ]
    words = data["word_table/settings.json"]["words"]
    seen = data["heads/feats/settings.json"]["seen"]
    for listed in data["vocabulary.json"], data["characters.json"], words, lemmas, seen:
        assert len(listed) > 20 and listed == sorted(listed)


def test_an_export_is_not_used_once_its_archive_has_changed(span_run, cli, tmp_path, monkeypatch):
    run = shutil.copytree(span_run, tmp_path / "run")
    assert Tagger.load(run).network.is_exported
    shutil.copy(ARCHIVES / "format_2.tar.gz", run / "model.tar.gz")
    assert "lemma" in Tagger.load(run).columns
    with monkeypatch.context() as patch, pytest.raises(InputError, match="has changed since"):
        patch.setattr("at_allennlp.tagger.has_allennlp", lambda: False)
        Tagger.load(run)
    assert cli("export", run, "-o", run / "tagger.zip")[0] == 0
    assert Tagger.load(run).network.is_exported and "lemma" in Tagger.load(run).columns


def test_a_folder_without_an_export_tags_with_its_archive(span_run, tmp_path):
    run = shutil.copytree(span_run, tmp_path / "run", ignore=shutil.ignore_patterns("*.zip"))
    assert isinstance(Tagger.load(run).network.model, torch.nn.Module)


@pytest.mark.parametrize("command", ["tag", "evaluate", "review"])
def test_commands_import_nothing_heavy(command, full_run, treebank):
    program = Path(sys.executable).with_name("at-allennlp")
    arguments = [program, command, full_run, treebank["test_data_path"]]
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {"torch", "allennlp", "numba", "spacy", "scipy", "onnx"}


def test_evaluate_gives_the_archives_scores(cli, full_run, treebank, tmp_path):
    outputs, metrics = [], []
    for name in ("tagger.zip", "model.tar.gz"):
        flag = "--output-file", tmp_path / "metrics.json"
        outputs.append(cli("evaluate", full_run / name, treebank["test_data_path"], *flag))
        metrics.append(json.loads((tmp_path / "metrics.json").read_text()))
    assert outputs[0] == outputs[1] and outputs[0][0] == 0
    del metrics[1]["loss"]
    assert metrics[0] == pytest.approx(metrics[1])
    status, _, err = cli("evaluate", full_run / "tagger.zip", "gold", "--extend-vocab")
    assert status == 1 and "Give the model's archive" in err


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux")
def test_a_mapped_tables_pages_can_be_given_back(tmp_path):
    from at_allennlp.runtime.exported import container

    def mapped_megabytes():
        return int(Path("/proc/self/status").read_text().split("RssFile:")[1].split()[0]) / 1000

    members = {container.MANIFEST: {"format_version": 2}, "a.npy": numpy.ones(40_000_000, "i1")}
    with (tmp_path / "a.zip").open("wb") as file:
        container.write_members(file, members)
    with container.open_members(tmp_path / "a.zip") as opened:
        table = opened["a.npy"]
    assert table.all()
    before = mapped_megabytes()
    container.release_pages(table)
    assert mapped_megabytes() < before - 30 and table.all()
