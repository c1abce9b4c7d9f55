"""Looking words up whatever their case."""

import numpy
import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers

from at_allennlp.words.pieces import as_tokenize, split_recased


@pytest.fixture
def tokenizer():
    """Its commonest words come first."""
    words = ["?", "river", "Oslo", "NATO", "River", "oslo"]
    tokenizer = Tokenizer(
        models.WordLevel({word: n for n, word in enumerate(words)} | {"?": 999}, "?")
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    return tokenizer


def test_a_word_is_split_in_its_commonest_casing_and_as_written(tokenizer):
    split = split_recased(as_tokenize(tokenizer), ["oslo", "River", "RIVER", "nato"])
    assert list(map(tokenizer.id_to_token, split.usual.ids)) == ["Oslo", "river", "river", "NATO"]
    assert list(map(tokenizer.id_to_token, split.written.ids)) == ["oslo", "River", "river", "?"]


@pytest.mark.parametrize("kind", ["unigram", "wordpiece"])
def test_a_casing_that_the_tokenizer_cannot_spell_is_never_the_commonest(kind):
    """Georgian has capitals that nobody writes in running text, and that tokenizers lack."""
    pieces = ["კა", "ტა", "##ტა"]
    if kind == "unigram":
        model = models.Unigram([(piece, -1.0) for piece in ["<unk>", *pieces]], 0)
    else:
        ids = {piece: n for n, piece in enumerate(["[UNK]", *pieces])}
        model = models.WordPiece(ids, unk_token="[UNK]")
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    split = split_recased(as_tokenize(tokenizer), ["კატა", "კატა".upper(), "🦉"])
    usual = split.usual.words.split(split.usual.ids.tolist())
    assert usual == [tokenizer.encode("კატა").ids] * 2 + [[0]]
    assert len(usual[0]) == 2
    rarity = split.facts[:, 4]
    assert rarity[0] == rarity[1] < rarity[2] == 1


def test_words_split_together_get_the_pieces_that_each_gets_alone(tokenizer):
    words = [" ", "Oslo river", "", "\t", "river.", " "]
    pieces = as_tokenize(tokenizer)(words)
    alone = [tokenizer.encode(word).ids or [0] for word in words]
    assert pieces.words.split(pieces.ids.tolist()) == alone


def test_the_facts_on_a_word_do_not_depend_on_its_case(tokenizer):
    facts = split_recased(as_tokenize(tokenizer), ["oslo", "OSLO", "river"]).facts
    assert numpy.array_equal(facts[0], facts[1])
    # The first two say how far the lower and the title case are behind the commonest.
    assert facts[0, 0] > 0 == facts[0, 1] and facts[2, 1] > 0 == facts[2, 0]


@pytest.mark.parametrize("ignore_case", [True, False])
def test_casings_share_a_row_of_the_word_table_if_asked(tiny, ignore_case):
    model, _ = tiny(ignore_case=ignore_case)
    lower, title, upper, unknown = model.word_lexicon(
        model.word_embedding, ["mice", "Mice", "MICE", "rats"], 0
    )
    assert torch.equal(lower, title) == torch.equal(lower, upper) == ignore_case
    assert torch.equal(upper, unknown) != ignore_case
