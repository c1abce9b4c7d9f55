"""The files in fixtures/cases/annotators: their right results, and the remedies that they draw."""

import re
from pathlib import Path

import pytest

from at_allennlp.errors import InputError
from at_allennlp.formats.reading import read_sentences
from at_allennlp.runtime.writer import OUTPUTS, PAGE

CASES = Path(__file__).resolve().parents[2] / "fixtures" / "cases" / "annotators"

THREE = [
    "[Orla Quenby]PER rowed from [Port Wendle Bay]LOC to [Tarnwick]LOC .",
    "The [Brindle Ferry Company]ORG thanked [Quenby]PER , then closed .",
    "Nobody came back .",
]
FOUR = [*THREE, "We showed [Tobin]PER [Orla Quenby]PER ."]
FRENCH = [
    "Le/DET chat/NOUN dort/VERB ./PUNCT",
    "Marie/PROPN mange/VERB 3/NUM pommes/NOUN ,/PUNCT ici/ADV ./PUNCT",
    "Il/PRON pleut/VERB fort/ADV !/PUNCT",
]
RESULTS = {
    "annotation_tasks.json": THREE,
    "comma.csv": THREE,
    "comma_and_space.csv": FRENCH,
    "conllu_plus.conllup": [
        "Le/DET chat/NOUN dort/VERB à/ADP le/DET soleil/NOUN ./PUNCT",
        "La/DET pluie/NOUN tombe/VERB ./PUNCT",
    ],
    "header_and_sentence_flags.tsv": [
        "[Odile Brumaret]pers arrive à [Port Vendrel]loc .",
        "La foule attend .",
        "On ferme la [Banque Tilleul]org .",
    ],
    "heading_annotator_last.tsv": FRENCH,
    "heading_french.tsv": FRENCH,
    "heading_tag_first.tsv": [re.sub(r"/\w+", lambda tag: tag[0].lower(), s) for s in FRENCH],
    "index_and_tab_comments.tsv": [
        "[Wiebke Tannrod]PER leitet den [Ruderverein Moosfelden]ORG .",
        "In [Moosfelden]LOC regnet es .",
    ],
    "label_trailing_space.jsonl": ["[Ann]PER met [Bob]PER", "[Bob Lee]PER ran"],
    "label_with_space.conll": [
        "[Orla Quenby]Person Name paid [ten crowns]Amount on [Friday]Due Date .",
        "Nobody came back for the change .",
    ],
    "labels_bmes.conll": [
        "[岚 小 舟]NAME 在 [青 禾 书 店]ORG 工 作 。",
        "[岚]NAME 住 在 [雾 港]LOC 。",
    ],
    "labels_differ_in_case.tsv": ["[Ann]PER [Lee]Per ran", "[Bob]per ran"],
    "labels_lower_case.tsv": ["[Ann Lee]per ran", "[Bob]per ran"],
    "labels_prefix_last.tsv": FOUR,
    "labels_with_underscore.tsv": FOUR,
    "labels_without_prefix.tsv": THREE,
    "labels_zero_and_no_prefix.tsv": [
        "[Tyra Lindvass]PER seglade till [Norra Dimskär]LOC i går .",
        "Där väntade [Tångbolaget]ORG på henne .",
    ],
    "labels_zero_outside.tsv": THREE,
    "layered_offsets.tsv": FOUR,
    "ner_tags_names.jsonl": THREE,
    "ner_tags_numbers.jsonl": THREE,
    "semicolon.csv": [
        "[Odile Brumaret]PER paie 2,50 euros ; elle part .",
        "Il pleut sur [Port Vendrel]LOC .",
    ],
    "sentence_id_column.tsv": THREE,
    "sentence_id_first_row.csv": THREE,
    "sentence_id_middle.tsv": THREE,
    "sentence_tab_tags.tsv": [FRENCH[0], "Il/PRON pleut/VERB ./PUNCT"],
    "swapped_columns.tsv": [sentence.replace("ici/ADV", "ici/Adv") for sentence in FRENCH],
    "text_and_offsets.jsonl": THREE,
    "word_pos_tag_lines.txt": FOUR,
    "word_slash_tag.txt": ["Le/DET chat/NOUN dort/VERB", "Il/PRON pleut/VERB fort/ADV"],
}
# For the files that draw a message: what it must say, and the flags that follow its advice.
REMEDIES = {
    "heading_french.tsv": ("line 1: 'Mot', 'Étiquette' are read as column headings", ""),
    "index_and_tab_comments.tsv": ("3, 4 .* Say which with --tag-column", "--tag-column 3"),
    "label_with_space.conll": ("label seems to hold a space: put tabs between", ""),
    "labels_differ_in_case.tsv": ("kept apart: 'PER', 'Per', 'per'", ""),
    "labels_without_prefix.tsv": ('--scheme IO .`scheme: "IO"`', "--scheme IO"),
    "labels_zero_and_no_prefix.tsv": ('--scheme IO .`scheme: "IO"`', "--scheme IO"),
    "ner_tags_numbers.jsonl": (
        '"ner_tags" holds numbers.* --label-names',
        "--label-names O,B-PER,I-PER,B-ORG,I-ORG,B-LOC,I-LOC",
    ),
    "swapped_columns.tsv": (
        "seems to hold tags.* --word-column 2 --tag-column 1",
        "--word-column 2 --tag-column 1",
    ),
}
SAVED = {
    "on Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "on an old Mac": lambda text: text.replace("\n", "\r"),
    "without the last line end": str.rstrip,
}


@pytest.fixture
def mended(write):
    """A case's path and flags, once the advice that it draws is followed."""

    def follow(name, save=str):
        text = (CASES / name).read_text(encoding="utf-8")
        if name == "label_with_space.conll":
            text = re.sub(r"(?m)^(\S+) ", "\\1\t", text)
        return write(name, save(text)), *REMEDIES.get(name, ("", ""))[1].split()

    return follow


def test_every_case_has_a_result():
    assert {path.name for path in CASES.iterdir()} == RESULTS.keys()


@pytest.mark.parametrize("name", RESULTS)
def test_the_right_result_or_a_message_whose_remedy_gives_it(name, shown, mended, caplog):
    try:
        shown(CASES / name)
        message = caplog.text
    except InputError as error:
        message = str(error)
    assert len(re.findall(REMEDIES[name][0], message)) == 1 if name in REMEDIES else not message
    assert shown(*mended(name)) == RESULTS[name]
    for save in SAVED.values():
        assert shown(*mended(name, save)) == RESULTS[name]


@pytest.mark.parametrize("name", RESULTS)
def test_every_output_format_reads_back_the_same(name, convert, shown, mended, tmp_path):
    has_spans = "[" in RESULTS[name][0]
    for format in OUTPUTS.keys() - {PAGE}:
        if (OUTPUTS[format].needs_spans and not has_spans) or (format, name[6:10]) == (
            "lines",
            "with",
        ):
            continue  # These are refused.
        once = "once.xlsx" if format == "xlsx" else "once"  # Text shows its format by itself.
        convert(*mended(name), "--output-format", format, output=once)
        assert shown(tmp_path / once) == RESULTS[name]


@pytest.mark.parametrize("name", sorted(RESULTS.keys() - REMEDIES.keys()))
def test_training_and_tagging_get_the_same_words(name):
    tagged, untagged = (read_sentences(CASES / name, tagged=tagged) for tagged in (True, False))
    expected = [re.sub(r"\[|\]\S+|/\w+", "", sentence).split() for sentence in RESULTS[name]]
    assert [s.words for s in tagged] == [s.words for s in untagged] == expected


@pytest.mark.parametrize(
    "name, flags",
    [
        ("labels_with_underscore.tsv", "--scheme IOB2"),
        ("labels_prefix_last.tsv", "--scheme IOB2"),
        ("labels_bmes.conll", "--scheme BIOES"),
        ("labels_zero_outside.tsv", "--scheme IO"),
        ("conllu_plus.conllup", "--word-column 2 --tag-column 3"),
        ("conllu_plus.conllup", "--format columns --word-column 2 --tag-column 3"),
        ("sentence_id_column.tsv", "--word-column 2 --tag-column 3"),
        ("sentence_id_first_row.csv", "--format columns --tag-column tag"),
        ("header_and_sentence_flags.tsv", "--format columns --tag-column 2"),
        ("heading_french.tsv", "--word-column Mot --tag-column étiquette"),
        ("layered_offsets.tsv", "--format columns --word-column 3 --tag-column 4"),
        ("swapped_columns.tsv", "--tag-column 1"),
        ("word_pos_tag_lines.txt", "--format lines --tag-column 3"),
    ],
)
def test_flags_that_say_what_is_so_change_nothing(name, flags, shown):
    assert shown(CASES / name, *flags.split()) == RESULTS[name]


def test_the_nested_spans_of_numbered_rows(shown):
    first, second = shown(CASES / "index_and_tab_comments.tsv", "--tag-column", "4")
    assert first.endswith("Ruderverein [Moosfelden]LOC .") and "[" not in second


@pytest.mark.parametrize("name", ["labels_without_prefix.tsv", "labels_zero_and_no_prefix.tsv"])
def test_labels_without_a_prefix_are_never_read_as_outside(name, shown, caplog):
    with pytest.raises(InputError, match="line 1: the label 'PER' does not fit.* --scheme IO"):
        shown(CASES / name, "--scheme", "IOB2")
    assert "/PER" in shown(CASES / name, "--scheme", "plain")[0] and not caplog.text
