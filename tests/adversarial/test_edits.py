"""Text edits keep labels true, and the second pass learns from them."""

import random
import re
from pathlib import Path

import pytest
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.data import allennlp_collate
from updates import Shout, assert_close, one_epoch

from at_allennlp.adversarial.editor import carry_over
from at_allennlp.adversarial.edits import Draft, SwapSpans, TextEdit
from at_allennlp.adversarial.taps import find_embeddings, tapped
from at_allennlp.data.fields import SentenceBatch, SentenceField
from at_allennlp.decoding.lemmas.lexicon import LemmaLexicon, collect_entries

NAMES = ["swap", "case", "accents", "typos", "typography", "hide"]


def edit(name, rate=1.0):
    return TextEdit.by_name(name)(rate)


@pytest.mark.parametrize("name", NAMES)
def test_an_edit_changes_the_text_and_never_the_number_of_words_or_their_tags(name):
    random.seed(0)
    pool = ["Élan", "l'été", "Straße", "किताबें", "東京", "كَتَبَ", "\u0301", "👩‍👩‍👧", "a b", "“", "İ"]
    sentences = [
        SentenceField(random.choices(pool, k=5), ["B-X", "I-X", "O", "B-Y", "O"], "IOB2")
        for _ in range(50)
    ]
    for rate in (0, 1):
        adversary, changed = edit(name, rate), 0
        adversary.prepare(sentences, ["tags"])
        for sentence in sentences:
            draft = Draft(sentence.words, sentence.columns)
            adversary.apply(draft)
            assert len(draft.words) == 5 and all(draft.words)
            assert draft.columns == {"tags": ["B-X", "I-X", "O", "B-Y", "O"]}
            changed += draft.words != sentence.words or bool(draft.hidden)
        assert changed > 15 if rate else changed == 0


def test_a_lemma_survives_a_change_of_case_and_no_other():
    draft = Draft(["Cafés", "ouvrent", "là", "ΛΌΓΟΣ"], {"lemma": ["café", "ouvrir", "là", "λόγος"]})
    for position, word in enumerate(["CAFÉS", "ouvernt", "la", "λόγος"]):
        draft.respell(position, word)
    assert draft.columns["lemma"] == ["café", None, None, "λόγος"]


def test_a_recased_word_does_not_see_its_own_lemma_in_the_lexicon():
    lexicon = LemmaLexicon(collect_entries([("went", "go", "V"), ("walked", "walk", "V")]))
    assert "go" in lexicon.candidates("WENT").lemmas
    assert "go" not in lexicon.candidates("WENT", own_lemma="go").lemmas


def test_a_corpus_with_dotless_i_is_recased_as_turkish():
    random.seed(0)
    adversary = edit("case")
    adversary.prepare([SentenceField(["kız", "iki"])], [])
    drafts = [Draft(["iki"], {}) for _ in range(40)]
    for draft in drafts:
        adversary.apply(draft)
    assert {draft.words[0] for draft in drafts} == {"iki", "İKİ", "İki"}


def test_a_swap_brings_a_span_of_the_same_kind_and_length_with_its_other_columns():
    def sentence(words, ner, chunks):
        columns = {"lemma": words.lower().split(), "chunk": chunks.split(), "ner": ner.split()}
        return SentenceField(words.split(), columns=columns)

    random.seed(0)
    donors = [
        sentence("Cape Verde and Jo March", "B-LOC I-LOC O B-PER I-PER", "B-NP I-NP O B-NP I-NP"),
        sentence("Lima is far away", "B-LOC O O O", "B-NP B-VP B-ADVP I-ADVP"),
    ]
    adversary = edit("swap")
    adversary.prepare(donors, ["ner", "chunk"])  # Chunks are passed over, though they come last.
    own = sentence("old New York", "O B-LOC I-LOC", "B-NP I-NP I-NP")
    draft = Draft(own.words, own.columns)
    adversary.apply(draft)
    assert draft.words == ["old", "Cape", "Verde"]
    assert draft.columns == {**own.columns, "lemma": ["old", "cape", "verde"]}

    perhaps_longer = Draft(["Rio", "Grande"], {"ner": ["B-LOC", None]})
    adversary.apply(perhaps_longer)
    assert perhaps_longer.words == ["Rio", "Grande"]
    with pytest.raises(ConfigurationError, match="'lemma', which holds no spans.*chunk, ner"):
        SwapSpans(column="lemma").prepare(donors, ["chunk", "ner"])


def test_more_vectors_are_hidden_in_plain_text():
    random.seed(0)
    labelled, plain = Draft(["w"] * 1000, {"tags": ["N"] * 1000}), Draft(["w"] * 1000, {})
    for draft in (labelled, plain):
        TextEdit.by_name("hide")().apply(draft)
    assert 70 < len(labelled.hidden) < 130 and 250 < len(plain.hidden) < 350


def test_an_offset_stays_with_its_word(tiny):
    model, instances = tiny(["ab/X quiet/X cd/X"])
    with tapped(find_embeddings(model, None), batch := allennlp_collate(instances)) as taps:
        model(**batch)
    edited = SentenceBatch([["ab", "LOUD", "cd"]], original=batch["sentences"], hidden=[0])
    words, characters = (
        carry_over(torch.arange(1.0, len(tap.vectors) + 1)[:, None], tap, edited) for tap in taps
    )
    assert words.flatten().tolist() == [0, 0, 3]
    assert characters.flatten().tolist() == [1, 2, 0, 0, 0, 0, 8, 9]


def test_the_second_pass_is_on_the_edited_text(tiny, device):
    model, instances = tiny()
    clean = allennlp_collate(instances)["sentences"]
    loud = [["LOUD" if word == "quiet" else word for word in each] for each in clean.sentences]
    first_words = torch.from_numpy(clean.packing.starts)
    loss = 0.3 * model(clean)["loss"]
    with model.word_site.register_forward_hook(lambda *io: io[2].index_fill(0, first_words, 0)):
        loss = loss + 0.7 * model(SentenceBatch(loud, clean.fields))["loss"]
    names, weights = zip(*(pair for pair in model.named_parameters() if pair[1].requires_grad))
    expected = dict(zip(names, torch.autograd.grad(-loss, weights)))
    settings = {"alpha": 0, "gamma": 0.3, "edits": [Shout(1)]}
    assert_close(one_epoch(model, instances, settings, device), expected)


def test_edits_that_change_nothing_leave_the_papers_update(tiny, device):
    model, instances = tiny()
    idle = {"alpha": 0.3, "edits": [edit(name, 0) for name in NAMES]}
    paper = one_epoch(model, instances, {"alpha": 0.3}, device)
    assert_close(one_epoch(model, instances, idle, device), paper)


def test_an_edit_that_drops_a_word_is_refused(tiny):
    class Drop(TextEdit):
        def apply(self, draft):
            draft.words.pop()

    with pytest.raises(ConfigurationError, match="keep a sentence's number of words"):
        one_epoch(*tiny(), {"edits": [Drop(1)]})


def test_the_manuals_own_edit_works():
    manual = (Path(__file__).parents[2] / "docs" / "method.md").read_text(encoding="utf-8")
    exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    draft = Draft(["Müller", "kam"], {})
    edit("umlauts").apply(draft)
    assert draft.words == ["Mueller", "kam"]
