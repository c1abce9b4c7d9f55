"""An export gives what its archive gives, and needs no torch."""

import copy
import gc
import io
import json
import random
import shutil
import subprocess
import sys
import weakref
import zipfile
from pathlib import Path

import numpy
import onnx
import pytest
import torch

from at_allennlp import Tagger
from at_allennlp.data.readers import ColumnReader
from at_allennlp.data.seen_words import labelled_words
from at_allennlp.errors import InputError
from at_allennlp.export import members, rounding, subwords
from at_allennlp.export.builder import BYTE, FLOAT, Graph
from at_allennlp.export.writing import write_export
from at_allennlp.formats.reading import read_sentences
from at_allennlp.models.network import TorchNetwork
from at_allennlp.runtime.cores import in_stages
from at_allennlp.runtime.exported import network, words
from at_allennlp.runtime.exported import sentences as exported_sentences
from at_allennlp.runtime.exported.lanes import Lanes
from at_allennlp.runtime.exported.sessions import Session
from at_allennlp.words.packing import Packing

ARCHIVES = Path(__file__).parents[2] / "fixtures" / "archives"
SENTENCES = [
    ["Owls", "hunt", "MICE", "."],
    ["Go"],
    [],
    ["The", "étonné", "e\u0301tonne\u0301", "猫", " ", "x" * 300, "owls"] * 9,
    ["ferries", "link", "Cape", "Verde", "Lima", "and", "Jo", "March"],
]


def assert_same_results(export, archive, sentences=SENTENCES, n_best=0, tolerance=2e-3):
    assert (export.labels, export.columns) == (archive.labels, archive.columns)
    assert export.reader_settings == archive.reader_settings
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
    assert isinstance(export.network, network.ExportedNetwork)
    metrics = json.loads((folder / "metrics.json").read_text())
    assert export.network.training["metrics"] == metrics
    unseen = [sentence.words for sentence in read_sentences(treebank["test_data_path"])]
    assert_same_results(export, Tagger.load(folder / "model.tar.gz"), SENTENCES + unseen, n_best=2)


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
    with zipfile.ZipFile(tmp_path / "tagger.zip") as file:
        first, second = (map(file.read, names) for names in json.loads(file.read("sentences.json")))
        assert [graph.count(b"QGemm") for graph in first] == [1, 1]
        assert [graph.count(b"MatMulIntegerToFloat") for graph in second] == [1, 1]
    alone = export.tag(SENTENCES[:1])[0].confidences
    assert alone == pytest.approx(export.tag(SENTENCES)[0].confidences, abs=1e-6)


@pytest.mark.parametrize("absent", ["word_embedding", "character_encoder"])
def test_a_wide_layer_on_characters_alone_or_vectors_alone(tiny, both, absent):
    encoder = {"type": "fast_lstm", "hidden_size": 100, "bidirectional": True}
    assert_same_results(*both(tiny(encoder=encoder, **{absent: None})[0]), tolerance=0.02)


@pytest.mark.parametrize("weight_size, bias_size", [(1, 1), (1, 0), (0.01, 30), (0, 2), (0, 0)])
def test_a_product_in_two_parts_keeps_a_bias_of_any_size(weight_size, bias_size):
    torch.manual_seed(0)
    coding, graph = rounding.Coding(torch.ones(12)), Graph()
    weight, bias = weight_size * torch.randn(40, 12), bias_size * torch.randn(40)
    product = rounding.TwoPartProduct(coding, weight, bias, width=7)
    sums = product.begun(graph, product.widened(graph, "table"))
    output = product.finished(graph, sums, "rest")
    shapes = {"table": (BYTE, ["rows", 7]), "rest": (BYTE, ["rows", 5])}
    session = Session(graph.serialized(shapes, output))
    whole = torch.randint(-127, 128, (20, 12))
    whole[0] = 0
    coded = (whole + 128).byte().numpy()
    found = torch.from_numpy(session({"table": coded[:, :7], "rest": coded[:, 7:]}))
    torch.testing.assert_close(found[0], bias, atol=3e-4 * weight_size + 1e-9, rtol=1e-4)
    expected = whole / 127 @ weight.T + bias
    torch.testing.assert_close(found, expected, atol=0.1 * weight_size + 1e-9, rtol=0.01)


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
    vectors = {"type": "subword_vectors", "model_name": str(tiny_transformer), "recase": True}
    assert_same_results(*both(tiny(subword_vectors=vectors)[0]), tolerance=0.03)


@pytest.mark.parametrize(
    ("corpus", "kept"),
    [
        ({"owl": 999, "сова": 1}, ["▁owl", "ы", "1.5"]),
        ({"owl": 990, "сова": 10}, ["▁owl", "▁сова", "ы", "1.5"]),
        ({"人": 999, "時々": 1}, ["▁owl", "ы", "1.5", "人々"]),
    ],
)
def test_a_few_foreign_words_do_not_keep_their_scripts_pieces(corpus, kept):
    pieces = ["▁owl", "▁сова", "ы", "1.5", "人々"]
    training = [f"{stem}{number}" for stem, count in corpus.items() for number in range(count)]
    ids = subwords._ids_in_scripts([[piece, 0.0] for piece in pieces], training)
    assert [pieces[index] for index in ids] == kept


def test_the_commonest_pieces_are_kept_in_any_script():
    vocabulary = [[f"сова{number}", 0.0] for number in range(30)]
    assert subwords._ids_in_scripts(vocabulary, ["owl"]) == [0, 1, 2]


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


def test_a_sentencepiece_vocabulary_is_cut_to_the_corpus_scripts(with_sentencepiece, tmp_path):
    export, original, tokenizer = with_sentencepiece
    latin = [["Owls", "hide", "ｔｈｅ", "quietmice"], ["MICE", "hunt", "owlets"]]
    own, words = original.network.model.subword_vectors, [*latin[0], *latin[1], *"сыоьOGqk"]
    earlier = copy.deepcopy(own)
    earlier._sentencepiece = None  # as in an archive from before it was kept
    assert own._sentencepiece is not None and torch.equal(own(words), earlier(words))
    assert_same_results(export, original, latin, tolerance=0.03)
    with zipfile.ZipFile(tmp_path / "tagger.zip") as file:
        kept = set(map(tokenizer.id_to_token, numpy.load(io.BytesIO(file.read("pieces/ids.npy")))))
    assert {"▁сова", "▁hunt", "ы"} <= tokenizer.get_vocab().keys()
    assert {"▁hunt", "ы"} <= kept and "▁сова" not in kept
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


def test_results_depend_on_neither_batches_nor_memory_nor_threads(full_run, monkeypatch):
    sentences = [[f"ba{letter}ok", "."] * count for count, letter in enumerate("bdfgklmn", 1)]
    expected = Tagger.load(full_run)
    expected.tag(sentences)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setattr(network, "_BATCH_WORDS", 13)
    monkeypatch.setattr(exported_sentences, "_WORTH_A_THREAD", 1)
    monkeypatch.setattr(words, "_CHARACTERS_PREPARED", 12)
    monkeypatch.setattr(words, "_CHARACTERS_AT_ONCE", 6)
    row_bytes = expected.network._words._table[0].nbytes
    monkeypatch.setattr(words, "_REMEMBERED_BYTES", 3 * row_bytes)
    tagger = Tagger.load(full_run)
    known = len(tagger.network._words._places)
    for _ in range(2):
        assert_same_results(tagger, expected, sentences, tolerance=1e-5)
    assert len(tagger.network._words._places) == known + 3


@pytest.mark.parametrize("size", [4, 100])
def test_a_sentence_learns_nothing_of_the_others_in_its_lane(tiny, both, size):
    encoder = {"type": "fast_lstm", "hidden_size": size, "num_layers": 2, "bidirectional": True}
    export, _ = both(tiny(encoder=encoder)[0])
    draw, known = random.Random(0), SENTENCES[0] + SENTENCES[-1]
    sentences = [draw.choices(known, k=draw.choice([1, 1, 2, 5, 30])) for _ in range(40)]
    assert len(Lanes(Packing(list(map(len, sentences)))).lengths) < 20
    for sentence, together in zip(sentences, export.tag(sentences), strict=True):
        (alone,) = export.tag([sentence])
        assert together.confidences == pytest.approx(alone.confidences, abs=1e-6)


@pytest.mark.parametrize("count", [600, 2000, 4000])
@pytest.mark.parametrize("seed", range(3))
def test_lanes_hold_each_word_once_and_need_little_padding(seed, count):
    draw = random.Random(seed)
    sentences = Packing([1 + int(draw.expovariate(1 / 20)) for _ in range(count)])
    lanes = Lanes(sentences)
    assert sorted(lanes.positions) == list(range(sentences.size))
    steps, own_lanes = divmod(lanes.cells()[lanes.positions], len(lanes.lengths))
    listed = [(lane, step) for lane, length in enumerate(lanes.lengths) for step in range(length)]
    assert list(zip(own_lanes, steps)) == listed
    assert lanes.lengths.sum() == sentences.size
    assert lanes.lengths.max() == max(sentences.lengths.max(), sentences.size // 256)
    assert lanes.lengths.max() * len(lanes.lengths) < 1.02 * sentences.size
    assert set(lanes.positions[lanes.links[:-1] == 0]) == set(sentences.starts)
    assert not lanes.links[Packing(lanes.lengths).bounds].any()


def prepared_parts(run, sentence):
    """The new words, in the lists that an export prepares at once."""
    tagger, parts = Tagger.load(run), []
    tables = tagger.network._words._row_maker._tables
    table = tables[0]
    tables[0] = lambda new: parts.append(new) or table(new)
    tagger.tag([sentence])
    return parts


def test_long_new_words_are_prepared_a_few_at_a_time(full_run):
    parts = prepared_parts(full_run, [f"{number:0300}" for number in range(200)])
    sizes = [len("".join(part)) for part in parts]
    assert sum(sizes) == 60_000 and max(sizes) <= 15_300


def test_one_long_new_word_does_not_break_up_the_others(full_run):
    parts = prepared_parts(full_run, ["q" * 300, *(f"q{number}" for number in range(200))])
    assert list(map(len, parts)) == [201]


def test_characters_that_are_not_listed_take_the_first_row():
    rows = words._CharacterRows(["@@PADDING@@", "é", "a", "𐌰"])
    assert rows("a@é𐌰𐌱\U0010ffff\ud800\0").tolist() == [3, 0, 2, 4, 0, 0, 0, 0]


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
    tagger = Tagger.load(full_run)
    tagger.tag(SENTENCES)
    table = weakref.ref(tagger.network._words._table)
    del tagger
    assert table() is None
    assert left_to_the_collector(full_run) == []


def test_a_dropped_taggers_pieces_are_freed_at_once(with_sentencepiece, tmp_path):
    assert left_to_the_collector(tmp_path / "tagger.zip") == []


def test_batches_of_very_many_distinct_words_go_one_at_a_time(tiny, both, monkeypatch):
    export, shared = both(tiny()[0])[0], []

    def note(stages, is_shared):
        shared.append(is_shared)
        return in_stages(stages, is_shared)

    monkeypatch.setattr(exported_sentences, "_MOST_DISTINCT_ON_THREADS", 100)
    monkeypatch.setattr(exported_sentences, "in_stages", note)
    for count in 101, 100:
        export.tag([[f"owl{number}"] * 6 for number in range(count)])
    assert shared == [False, True]


def test_the_common_words_rows_are_those_that_would_be_worked_out(tiny, both, monkeypatch):
    monkeypatch.setattr(members, "_COMMON_WORDS_BYTES", 50)
    model, _ = tiny(encoder={"type": "fast_lstm", "hidden_size": 100})
    table, vocabulary = both(model)[0].network._words, list(labelled_words(model.vocab))
    assert 0 < len(table._places) < len(vocabulary)
    rows, places = table(vocabulary)
    assert rows[places].tolist() == table._row_maker(vocabulary).tolist()


@pytest.mark.parametrize("size", [1, 900])
def test_rows_keep_their_precision_in_8_bits(size):
    generator = torch.Generator().manual_seed(0)
    rows, weight = torch.randn(2, 20, 50, generator=generator)
    rows *= size * torch.linspace(0, 1, 50)
    coding, _ = rounding.in_bytes(rows.abs().amax(0), states=1)
    graph = Graph()
    product = coding.linear(graph, coding.encoded(graph, "rows"), weight, torch.zeros(20))
    session = Session(graph.serialized({"rows": (FLOAT, ["rows", 50])}, product))
    exact = (rows @ weight.T).numpy()
    errors = numpy.linalg.norm(session({"rows": rows.numpy()}) - exact, axis=1)
    assert (errors <= 0.04 * numpy.linalg.norm(exact, axis=1)).all()


def test_no_word_has_subword_vectors_beyond_their_limits(
    tiny, tiny_transformer, monkeypatch, tmp_path
):
    monkeypatch.setenv("ALLENNLP_CACHE_ROOT", str(tmp_path))
    settings = {"type": "subword_vectors", "model_name": str(tiny_transformer), "recase": True}
    vectors = tiny(subword_vectors=settings)[0].subword_vectors
    pieces = list(vectors.tokenizer.get_vocab())
    largest = vectors([*pieces, *SENTENCES[3]]).abs().amax(0).numpy()
    shares = largest / subwords.subword_limits(vectors)
    assert shares.max() == pytest.approx(1, abs=1e-5)
    assert numpy.median(shares) > 0.5


def test_the_graphs_are_valid_onnx(full_run):
    with zipfile.ZipFile(full_run / "tagger.zip") as file:
        graphs = [file.read(name) for name in file.namelist() if name.endswith(".onnx")]
    assert len(graphs) == 8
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


@pytest.mark.parametrize(
    "name", ["sentences/0_1.onnx", "vectors.onnx", "words.onnx", "word_table/settings.json"]
)
def test_a_missing_member_is_noticed(span_run, tmp_path, name):
    path = rewritten(span_run / "tagger.zip", tmp_path / "other.zip", name, None)
    with pytest.raises(InputError, match=f"is damaged.*{name}"):
        Tagger.load(path)


def test_a_later_format_and_a_pickle_are_refused(span_run, tmp_path):
    source, target = span_run / "tagger.zip", tmp_path / "other.zip"
    with pytest.raises(InputError, match="format version 2.* Upgrade"):
        Tagger.load(rewritten(source, target, "export.json", '{"format_version": 2}'))
    numpy.save(pickled := io.BytesIO(), numpy.array([{}]))
    with pytest.raises(InputError, match="is damaged.*pickle"):
        Tagger.load(rewritten(source, target, "word_table/rows.npy", pickled.getvalue()))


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


FORKING = """
import multiprocessing, sys
from at_allennlp import Tagger

tagger = Tagger.load(sys.argv[1])

def work():
    return tagger.tag([["near", "Oslo"] * 300] * 8)

expected = work()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(work).get(60) == expected
"""


def test_a_forked_worker_tags_with_its_parents_export(span_run, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    subprocess.run([sys.executable, "-c", FORKING, span_run], check=True, capture_output=True)
