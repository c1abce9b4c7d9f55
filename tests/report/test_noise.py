from collections import Counter

from at_allennlp.report.probes import add_noise, sample_sentences


def test_case_and_accents():
    words = [["Été", "s\u0326i", "\u0301", "தமிழ்"]]
    assert add_noise(words, "no accents") == [["Ete", "si", "\u0301", "தமிழ்"]]
    assert add_noise([["Été", "B2"]], "lower case") == [["été", "b2"]]
    assert add_noise([["Été", "b2"]], "upper case") == [["ÉTÉ", "B2"]]


def test_typos_are_single_seeded_edits_of_a_fifth_of_the_longer_words():
    sentences = [["cat", "of", "1984"]] * 2000
    noisy = add_noise(sentences, "typos")
    assert noisy == add_noise(sentences, "typos")
    assert {tuple(words[1:]) for words in noisy} == {("of", "1984")}
    forms = Counter(words[0] for words in noisy)
    assert set(forms) == set("cat  at ct ca  ccat caat catt  act cta".split())
    assert 1540 < forms["cat"] < 1660


def test_the_sample_just_reaches_its_size():
    sample = sample_sentences([10] * 100, 95)
    assert len(set(sample)) == 10 and sample != list(range(10))
    assert sample_sentences([3, 4], 95) == [0, 1]


def test_the_noises_that_no_adversary_makes():
    def forms(word, noise):
        return Counter(words[0] for words in add_noise([[word]] * 1000, noise))

    assert forms("été", "wrong encoding") == {"Ã©tÃ©": 1000}
    assert forms("garden", "cut short") == {"garden": 1000}
    assert 160 < forms("gardener", "cut short")["gard."] < 240
    assert 160 < forms("Solemn", "look-alikes")["501ernn"] < 240
