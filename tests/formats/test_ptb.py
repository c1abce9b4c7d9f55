import pytest

from at_allennlp.errors import InputError
from at_allennlp.formats.ptb import read_ptb

BANNER = "*x*x*x*x*\n*x*  Copyright (C) *x*\n\n"
PARSED = r"""
( (S (NP-SBJ (NNS Owls) (-LRB- -LCB-) (CD 1\/2) (-RRB- -RCB-) )
    (VP (VBP give) (NP (-NONE- *T*-1) (PRP us))
      (NP (NN
        hope) ))
    (. .) ('' '') ))
((FRAG (NN End)))
"""
TAGGED = r"""
======================================

[ Owls/NNS {/( 1\/2/CD }/) ]
give/VBP|VB
[ us/PRP ]

[ hope/NN ]
./.

''/''
[ End/NN ]
======================================
"""
WORDS = "Owls { 1/2 } give us hope . ''".split()
TAGS = "NNS -LRB- CD -RRB- VBP PRP NN . ''".split()


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("name, content", [("a.mrg", PARSED), ("A.POS", TAGGED)])
def test_both_kinds_give_the_same_sentences(read, name, content, end):
    expected = [list(zip(WORDS, TAGS, strict=True)), [("End", "NN")]]
    assert read(name, (BANNER + content).replace("\n", end)) == expected


def test_a_stop_inside_a_line_ends_no_sentence(read):
    assert [len(each) for each in read("a.pos", "Why/WRB ?/. he/PRP asks/VBZ ./.\nGo/VB")] == [5, 1]


def test_sections(write, tmp_path):
    for section in ("22", "00", "18", "19"):
        write(f"wsj/parsed/{section}/wsj_{section}01.mrg", f"((CD {section}))")
        write(f"wsj/tagged/{section}/WSJ_{section}01.POS", f"{section}/LS")
    write("wsj/parsed/00/._wsj_0001.mrg", b"\0\5")

    def found(folder, sections=None):
        return [f"{s.words[0]}/{s.tags[0]}" for s in read_ptb(tmp_path / folder, sections)]

    assert found("wsj") == ["00/CD", "18/CD", "19/CD", "22/CD"]
    assert found("wsj", "0-18") == ["00/CD", "18/CD"]
    assert found("wsj/tagged", "00, 19-21") == ["00/LS", "19/LS"]
    with pytest.raises(InputError, match="sections found: 0, 18, 19, 22"):
        found("wsj", "23-24")
    for sections in ("18-0", "train", ""):
        with pytest.raises(InputError, match="not a list of sections"):
            found("wsj", sections)
    write("wsj/copy/wsj_0001.mrg", "((CD 00))")
    with pytest.raises(InputError, match="same article"):
        found("wsj")
    with pytest.raises(InputError, match="no .mrg or .pos"):
        list(read_ptb(write("empty/README", "").parent))


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("a.mrg", "((NN a))\n( (S (NN b)\n", "not closed"),
        ("a.mrg", "((NN a))\n( (S (NN b)\n( (NN c)))\n", "not closed"),
        ("a.mrg", "((NN a))\n((NN b)))\n", "out of place"),
        ("a.mrg", "((NN a))\n((NP the owl))\n", "out of place"),
        ("a.mrg", "((NN a))\n((NP (DT the) owl))\n", "out of place"),
        ("a.pos", "a/DT b/NN\nowl\n", "not word/TAG"),
        ("a.pos", "a/DT b/NN\n1\\/2\n", "not word/TAG"),
    ],
)
def test_refusals_name_line_and_cause(refusal, name, content, cause):
    message = refusal(name, content)
    assert f"{name}, line 2: " in message and cause in message
