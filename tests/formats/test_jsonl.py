import pytest


def test_tokens_tags_and_sentences(read):
    content = '\ufeff{"tokens": ["a b", "\u2028", "c"], "tags": ["X", null, "_"]}\r\n\n'
    assert read("a.jsonl", content) == [[("a b", "X"), ("\u2028", None), ("c", None)]]
    content = '{"sentence": "Hi. Go"}\n{"tokens": ["Hi."], "sentence": "no", "tags": "news"}'
    assert read("a.jsonl", content, tagged=False) == [
        [("Hi", None), (".", None), ("Go", None)],
        [("Hi.", None)],
    ]


@pytest.mark.parametrize(
    "line, cause",
    [
        ('{"tokens": ["a"', "is not JSON"),
        ("[" * 100_000, "is not JSON"),
        ('["a"]', "not a JSON object"),
        ('{"phrase": "a"}', 'no "tokens" list or "sentence" or "text" string'),
        ('{"text": "a"}', "no list of spans"),
        ('{"text": "a", "label": "news"}', '"label" is not a list of spans'),
        ('{"text": "a", "label": [[0, 2, "X"]]}', "not within the text's 1 characters"),
        ('{"text": "a", "label": [[0, 1, ""]]}', "has no label"),
        ('{"text": "a", "x": [[0, 1, "X"]], "y": [[0, 1, "Y"]]}', "--tag-column"),
        ('{"text": "a", "tokens": ["a"], "label": [[0, 1, "X"]]}', "--word-column text"),
        (
            '{"text": "ab", "spans": [{"start": 0, "end": 1, "text": "b", "label": "X"}]}',
            "the text has 'a'",
        ),
        ('{"tokens": "a b"}', "not a list of strings"),
        ('{"tokens": ["a", 1]}', "not a list of strings"),
        ('{"tokens": ["a", ""]}', "token 2 is empty"),
        ('{"tokens": ["\\ud83e"]}', "half of a character"),
        ('{"sentence": "\\ud83e"}', "half of a character"),
        ('{"tokens": ["a"], "tokens": ["b"]}', "same key twice"),
        ('{"tokens": ["a", "b"], "tags": ["X"]}', "each of the 2 tokens"),
        ('{"tokens": ["a"], "tags": [3]}', "--label-names"),
        ('{"tokens": ["a"]}', '"tags" must be'),
    ],
    ids=lambda value: value[:24],
)
def test_refusals_name_line_and_cause(refusal, line, cause):
    message = refusal("a.jsonl", '{"tokens": ["a"], "tags": ["X"]}\n' + line)
    assert "a.jsonl, line 2: " in message and cause in message
