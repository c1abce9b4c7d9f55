"""The study behind `--data`: baseline against adversarial, cross-validated on one file."""

from pathlib import Path
from typing import Any

from at_allennlp.errors import InputError
from at_allennlp.formats.conllu import NAMED_FIELDS
from at_allennlp.formats.reading import read_sentences
from at_allennlp.installation import CONFIGS, shipped_root
from at_allennlp.study.definition import Study, parse_study

DEFAULT_FOLDS = 5


def cross_validation_study(
    path: Path,
    overrides: str = "",
    *,
    folds: int | None = None,
    word_column: int | None = None,
    tag_column: int | str | None = None,
    encoding: str | None = None,
    column: str | None = None,
) -> Study:
    """With a `column` of CoNLL-U, the models learn all four and are compared on that one."""
    folds = DEFAULT_FOLDS if folds is None else folds
    columns = {"word_column": word_column, "tag_column": tag_column, "encoding": encoding}
    content: dict[str, Any] = {
        "column": column,
        "base": str(shipped_root() / CONFIGS / "columns_at.jsonnet"),
        "datasets": {path.stem: {"train": str(path.absolute()), "folds": folds, **columns}},
    }
    if column in NAMED_FIELDS and tag_column is None:
        content["overrides"] = {"dataset_reader.columns": list(NAMED_FIELDS)}
    study = parse_study(content, overrides, folder=Path(), source="--data")

    # Read once now, so that a bad file gives one message and not one from every run.
    sentences = read_sentences(
        path,
        word_column=word_column,
        tag_column=tag_column,
        encoding=encoding or "utf-8",
        columns=study.command_line_overrides.get("dataset_reader.columns"),
    )
    count = sum(1 for _ in sentences)
    if count < 2 * folds:
        raise InputError(
            f"{path} has {count} sentences, and {folds} folds need at least {2 * folds}. "
            "Are the sentences separated by blank lines? If so, use fewer --folds."
        )
    return study
