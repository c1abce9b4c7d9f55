"""Standardising, vector files and subword vectors."""

import gzip
import json
import shutil
import tarfile

import numpy
import pytest
import torch
from allennlp.common import file_utils
from allennlp.data import Vocabulary
from allennlp.models.archival import load_archive
from safetensors.torch import save_file
from tokenizers import Tokenizer, models

from at_allennlp import Tagger
from at_allennlp.errors import InputError
from at_allennlp.modules.inputs import input_table
from at_allennlp.modules.inputs.lexicon import UNKNOWN, Lexicon, WordTable
from at_allennlp.training.optimization import FastAdam


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    folder.mkdir()
    monkeypatch.setattr(file_utils, "CACHE_ROOT", folder)
    return folder


def training_words(instances):
    return [word for instance in instances for word in instance["sentences"].words]


def assert_standard(vectors):
    size = vectors.size(1)
    torch.testing.assert_close(vectors.mean(0).cpu(), torch.zeros(size), atol=1e-4, rtol=0)
    torch.testing.assert_close(vectors.var(0, unbiased=False).cpu(), torch.ones(size))


@pytest.mark.parametrize("sparse", [False, True])
def test_the_training_text_has_mean_0_and_variance_1(tiny, sparse, device):
    table = {"type": "word_table", "embedding_dim": 6, "sparse": sparse}
    model, instances = tiny(word_embedding=table)
    model.to(device).word_embedding.weight.data.mul_(7).add_(3)
    words, characters = training_words(instances), model.character_encoder._embedding._module
    assert_standard(model.word_lexicon(model.word_embedding, words, 0))
    assert_standard(model.character_lexicon(characters, "".join(words), 0))


def test_a_dense_table_is_standardised_exactly_as_its_weights_change():
    counts = {f"w{number}": 1 + number % 7 for number in range(1_200)}
    vocab = Vocabulary({"words": counts})
    table = WordTable(vocab, embedding_dim=3)
    lexicon = Lexicon(vocab, table, standardize=True, unknown_smoothing=0).train()
    words, slopes = ["w5", "w1100", "w5"], torch.arange(9.0).view(3, 3)
    shares = lexicon.frequencies[:, None]
    for seed in (1, 1, 2):
        centred = table.weight - (shares * table.weight).sum(0)
        whole = centred / (shares * centred.square()).sum(0).sqrt()
        expected = whole[[lexicon.ids[word] for word in words]]
        found = lexicon(table, words, seed)
        torch.testing.assert_close(found, expected)
        gradients = [torch.autograd.grad(each, table.weight, slopes) for each in (found, expected)]
        torch.testing.assert_close(*gradients)
        with torch.no_grad():
            table.weight.mul_(2).add_(1)


def test_rare_words_stand_in_for_the_unknown_one_in_training_only(tiny):
    model, _ = tiny(["rare/A " + "often/B " * 9], unknown_smoothing=1.0)

    def unknown_share(word):
        vectors = model.word_lexicon(model.word_embedding, ["never"] + [word] * 4000, 5)
        return (vectors[1:] == vectors[0]).all(1).float().mean().item()

    assert unknown_share("rare") == pytest.approx(1 / 2, abs=0.03)
    assert unknown_share("often") == pytest.approx(1 / 10, abs=0.03)
    model.eval()
    assert unknown_share("rare") == 0


def test_the_unknown_vector_is_trained(sample_run):
    before = torch.load(sample_run / "initial_word_table.th")[UNKNOWN]
    after = torch.load(sample_run / "best.th")["word_embedding.weight"][UNKNOWN]
    assert (after - before).abs().max() > 0.01


def test_unseen_words_keep_their_vectors_in_the_archive(train, tmp_path):
    corpus, vectors = tmp_path / "corpus.tsv", tmp_path / "vectors.txt.gz"
    corpus.write_text("Owls\tN\nhunt\tV\nquietly\tR\n")
    vectors.write_bytes(gzip.compress(b"voles 1 2 3\nshrews 4 5 6\nowls 0 1 0\nhunt 2 0 1\n"))
    table = {"type": "word_table", "pretrained_file": str(vectors), "max_unseen_words": 1}
    paths = dict.fromkeys(["train_data_path", "validation_data_path"], str(corpus))
    run = train("columns_at", {**paths, "model.word_embedding": table, "model.standardize": False})
    assert "covers 2 of 3 training words" in (run / "out.log").read_text()
    initial = torch.load(run / "initial_word_table.th")
    assert initial[2:4].flatten().tolist() == pytest.approx([0, 1, 0, 2, 0, 1], abs=2 / 250)

    archive = shutil.move(run / "model.tar.gz", tmp_path / "moved.tar.gz")
    for gone in (corpus, vectors):
        gone.unlink()
    shutil.rmtree(run)
    model = load_archive(archive).model
    voles, capital, past_the_cap = model.word_lexicon(
        model.word_embedding, ["voles", "Voles", "shrews"], 0
    )
    assert voles.tolist() == capital.tolist() == pytest.approx([1, 2, 3], abs=3 / 250)
    assert isinstance(model.word_embedding.pretrained.rows, numpy.memmap)
    assert torch.equal(past_the_cap, model.word_embedding.weight[UNKNOWN])


def test_kept_vectors_have_8_bits_and_share_equal_rows(tiny, tmp_path):
    rows = {"owls": "1 -2", "Lima": "300 7", "lima": "0 0", "voles": "1 -2", "ça": "1e-3 2e-3"}
    text = "".join(f"{word} {row}\n" for word, row in [*rows.items(), ("voles", "9 9")])
    (tmp_path / "a.vec").write_text(text, encoding="utf-8")
    table = {"type": "word_table", "pretrained_file": str(tmp_path / "a.vec")}
    kept = tiny(word_embedding=table)[0].word_embedding.pretrained
    assert (kept.rows.dtype, len(kept.rows)) == (numpy.int8, 4)
    assert kept.find(["Voles", "Lima", "LIMA", "Quito", "\ud800"]).tolist() == [0, 1, 2, -1, -1]
    wanted = numpy.loadtxt(rows.values())
    errors = numpy.abs(kept.vectors(kept.find(list(rows))) - wanted)
    assert (errors <= numpy.abs(wanted).max(1, keepdims=True) / 250).all()


def test_vectors_of_another_language_are_refused(tiny, tmp_path):
    (tmp_path / "other.txt").write_text("chouette 1 2\nsouris 3 4\n")
    with pytest.raises(InputError, match="other.txt: none of the"):
        tiny(word_embedding={"type": "word_table", "pretrained_file": str(tmp_path / "other.txt")})


def test_subword_vectors_are_pooled_pieces(tiny, tiny_transformer, device):
    settings = {"model_name": str(tiny_transformer), "piece_dim": 5}
    settings |= {"type": "subword_vectors", "pooling": ["mean", "first", "last"]}
    model, instances = tiny(subword_vectors=settings)
    embed = model.to(device).subword_vectors
    assert_standard(embed(training_words(instances)))
    assert not embed.state_dict()
    mean, first, last = embed(["xab", "xba", "yab"]).chunk(3, dim=1)
    torch.testing.assert_close(mean[0], mean[1])
    assert torch.equal(first[0], first[1]) and not torch.equal(first[0], first[2])
    assert torch.equal(last[0], last[2]) and not torch.equal(last[0], last[1])
    assert embed([" ", "\u200b", "猫"]).isfinite().all()


def test_an_archive_with_subword_vectors_needs_no_cache(
    train, tiny_transformer, tmp_path, empty_cache
):
    source = shutil.copytree(tiny_transformer, tmp_path / "source")
    settings = {"type": "subword_vectors", "model_name": str(source)}
    run = train("sample_at", {"model.subword_vectors": settings})
    expected = Tagger.load(run / "model.tar.gz").tag([["Les", "zibelines", "dorment"]])
    archive = shutil.move(run / "model.tar.gz", tmp_path / "moved.tar.gz")
    for folder in (run, source, empty_cache):
        shutil.rmtree(folder)
    assert Tagger.load(archive).tag([["Les", "zibelines", "dorment"]]) == expected
    with tarfile.open(archive) as files:
        assert "vectors/subwords/table.npy" in files.getnames()


def test_a_model_out_of_reach_says_how_to_do_without(tiny, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match='"model.subword_vectors": null'):
        tiny(subword_vectors={"type": "subword_vectors", "model_name": str(tmp_path / "empty")})


@pytest.mark.parametrize("from_file, remaining", [(True, 1), (False, 0.5)])
def test_weight_decay_spares_a_pretrained_table(tiny, tmp_path, from_file, remaining):
    (tmp_path / "vectors.txt").write_text("hunt 1 2\nmice 3 5\n")
    source = {"pretrained_file": str(tmp_path / "vectors.txt")} if from_file else {}
    model, _ = tiny(word_embedding={"type": "word_table", "embedding_dim": 2, **source})
    table = model.word_embedding.weight
    before, table.grad = table.detach().clone(), torch.zeros_like(table)
    FastAdam(list(model.named_parameters()), lr=0.5, weight_decay=1).step()
    torch.testing.assert_close(table.detach(), before * remaining)


@pytest.fixture
def bpe_model(tmp_path):
    """A tokenizer as tokenizers 0.20 writes it, with merges as pairs."""
    tokenizer = Tokenizer(models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")]))
    content = json.loads(tokenizer.to_str())
    content["model"]["merges"] = [["a", "b"]]
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "tokenizer.json").write_text(json.dumps(content))
    return tmp_path / "model"


@pytest.mark.parametrize("kind", ["modernbert", "model2vec", "shared rows", "shards"])
def test_other_layouts_of_weights_give_their_table(bpe_model, kind):
    table, file = torch.arange(6.0).view(3, 2), "model.safetensors"
    weights = {"model.embeddings.tok_embeddings.weight": table}
    if kind == "model2vec":
        weights = {"embeddings": table}
    elif kind == "shared rows":
        weights = {"embeddings": table.flip(0) / 2, "mapping": torch.tensor([2, 1, 0])}
        weights["weights"] = torch.full([3], 2.0)
    elif kind == "shards":
        file = "part-2.safetensors"
        index = {"weight_map": {"other": "part-1.safetensors", **dict.fromkeys(weights, file)}}
        (bpe_model / "model.safetensors.index.json").write_text(json.dumps(index))
    save_file(weights, bpe_model / file)
    folder = input_table.cached_input_table(str(bpe_model))
    assert numpy.load(folder / "table.npy").tolist() == table.tolist()
    assert Tokenizer.from_file(str(folder / "tokenizer.json")).encode("aba").ids == [2, 0]


def test_a_tokenizer_that_cannot_be_read_is_not_blamed_on_the_network(bpe_model):
    (bpe_model / "tokenizer.json").write_text('{"model": {"type": "FromTheFuture"}}')
    with pytest.raises(InputError, match="cannot read its tokenizer.json.*\nChoose another"):
        input_table.cached_input_table(str(bpe_model))


def test_all_files_come_from_one_commit_which_is_recorded(
    train, tiny_transformer, tmp_path, monkeypatch, metrics_of
):
    snapshot, asked = shutil.copytree(tiny_transformer, tmp_path / "snapshots" / "c0ffee"), []
    (snapshot / "README.md").write_text("---\nlicense: mit\n---\n")

    def download(name, file, revision):
        asked.append(revision)
        if not (snapshot / file).exists():
            raise input_table.EntryNotFoundError(file, None)
        return snapshot / file

    monkeypatch.setattr(input_table, "hf_hub_download", download)
    settings = {"type": "subword_vectors", "model_name": "some/model", "revision": "v1"}
    run = train("sample_at", {"model.subword_vectors": settings, "trainer.num_epochs": 1})
    assert asked[0] == "v1" and set(asked[1:]) == {"c0ffee"}
    assert metrics_of(run, "at_allennlp.json")["revisions"] == {"some/model": "c0ffee"}
    source = {"model_name": "some/model", "revision": "c0ffee", "license": "mit"}
    assert metrics_of(run, "vectors/subwords/source.json") == source


def test_a_local_tables_source_is_no_path(tiny, tiny_transformer):
    model, _ = tiny(
        subword_vectors={"type": "subword_vectors", "model_name": str(tiny_transformer)}
    )
    assert model.subword_vectors.source["model_name"] == tiny_transformer.name
