"""The setting `splitter`: training one for a run, and storing it with the run's model."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Optional

from at_allennlp.data.corpora import CorpusFiles
from at_allennlp.data.readers import TaggedTextReader
from at_allennlp.evaluation.text_scores import split_anew
from at_allennlp.files import files_under
from at_allennlp.formats.conllu.treebank_text import WrittenSentence, read_written
from at_allennlp.formats.tagged_text import TaggedText
from at_allennlp.modules.run_files import store_splitter, stored_splitter
from at_allennlp.runtime.exported.container import Members
from at_allennlp.runtime.splitter import Splitter
from at_allennlp.training.progress import say
from at_allennlp.training.splits import Splits
from at_allennlp.training.splitter.fitting import fit_splitter

logger = logging.getLogger(__name__)


def train_splitter(
    files: CorpusFiles,
    splits: Splits,
    reader: TaggedTextReader,
    epochs: int,
    folder: Path,
    earlier: Optional[Members],
) -> Optional[Members]:
    """`earlier` is that of `start_from`. It stays unless the new one does better on dev."""
    if stored := stored_splitter(str(folder)):  # The run is being resumed.
        return stored
    written = _read(files.train, reader.encoding)
    train = _within(written, splits["train"])
    if not train:
        if earlier is None:
            logger.warning(
                "%s is no CoNLL-U that records its spaces, in `# text` lines or as SpaceAfter=No. "
                "So this model gets no splitter, and will split running text by rules.",
                files.train[0],
            )
        return earlier and store_splitter(folder, earlier)

    say("Training the splitter.")
    candidates: dict[str, Members] = {"the new splitter": fit_splitter(train, epochs)}
    if earlier is not None:
        candidates = {"the earlier splitter": earlier, **candidates}
    held_out = _read(files.validation, reader.encoding) if files.validation else written
    totals = dict.fromkeys(candidates, 0.0)
    if validation := _within(held_out, splits["validation"]):
        for name, members in candidates.items():
            scores = split_anew(validation, Splitter(members)).scores
            shown = "  ".join(f"{key} {100 * value:.2f}" for key, value in scores.items())
            say(f"Dev F1 of {name}: {shown}")
            totals[name] = sum(scores.values())
    best = max(totals, key=totals.__getitem__)
    if earlier is not None:
        say(f"Keeping {best}.")
    return store_splitter(folder, candidates[best])


def _read(paths: Sequence[Path], encoding: str) -> list[WrittenSentence]:
    files = (file for path in paths for file in files_under(path))
    return [sentence for file in files for sentence in read_written(file, encoding)]


def _within(written: list[WrittenSentence], split: TaggedText) -> list[WrittenSentence]:
    """A file's other sentences may be held out, or belong to another fold."""
    own = {tuple(sentence.words) for sentence in split.sentences}
    return [sentence for sentence in written if tuple(sentence.words) in own]
