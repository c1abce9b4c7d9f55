import re
import shlex
from pathlib import Path

from at_allennlp.formats.reading import read_sentences

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"
# Without the download, and briefly.
SHORTER = "+ {model+: {subword_vectors: null}, epoch_budget+: {fewest: 3, most: 3}}"


def test_the_tutorials_commands(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```sh\n(.*?)^```", TUTORIAL.read_text(), re.DOTALL | re.MULTILINE)
    for line in "".join(blocks).splitlines():
        program, *arguments = shlex.split(line)
        if program == "cd":
            monkeypatch.chdir(*arguments)
            config = Path("configs/columns_at.jsonnet")
            config.write_text(config.read_text() + SHORTER)
            continue
        status, _, err = cli(*arguments)
        assert (program, status) == ("at-allennlp", 0), err
    assert len(list(read_sentences("more.tsv"))) == 15
    files = map(read_sentences, ["tagged.conllu", "fixtures/sample/test.conllu"])
    right = [a == b for ours, gold in zip(*files) for a, b in zip(ours.tags, gold.tags)]
    assert sum(right) > 0.6 * len(right)
