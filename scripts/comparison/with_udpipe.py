"""UDPipe 1 with its default tagger and parser, whose best iterations the dev set chooses."""

from pathlib import Path
from typing import Any

from task import TREES, Rows, Tag, Task
from ufal import udpipe


def _sentences(task: Task, split: str) -> Any:
    found = udpipe.Sentences()
    if task.name == TREES:
        reader = udpipe.InputFormat.newConlluInputFormat()
        reader.setText(task.path(split).read_text(encoding="utf-8"))
        while reader.nextSentence(sentence := udpipe.Sentence()):
            found.push_back(sentence)
        return found
    for words, tags in task.examples(split):
        sentence = udpipe.Sentence()
        for word, tag in zip(words, tags):
            sentence.addWord(word).upostag = tag
        found.push_back(sentence)
    return found


def train(task: Task, folder: Path) -> None:
    data = _sentences(task, "train"), _sentences(task, "dev")
    options = "none", "", "" if task.name == TREES else "none"  # tokenizer, tagger, parser
    (folder / "model").write_bytes(udpipe.Trainer.train("morphodita_parsito", *data, *options))


def load(task: Task, folder: Path) -> Tag:
    model = udpipe.Model.load(str(folder / "model"))

    def label(line: str) -> str:
        fields = line.split("\t")
        return f"{fields[6]}:{fields[7]}" if task.name == TREES else fields[3]

    def tag(sentences: Rows) -> Rows:
        pipeline = udpipe.Pipeline(
            model, "vertical", "", "" if task.name == TREES else "none", "conllu"
        )
        text = pipeline.process("".join("\n".join(words) + "\n\n" for words in sentences))
        blocks = (block.split("\n") for block in text.split("\n\n")[:-1])
        return [[label(line) for line in lines if line[0] != "#"] for lines in blocks]

    return tag
