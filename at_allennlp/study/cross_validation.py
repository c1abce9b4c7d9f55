"""The study behind `--data`: baseline against adversarial, cross-validated on one file."""

from pathlib import Path
from typing import Any

from at_allennlp.errors import InputError
from at_allennlp.formats.conllu.lines import NAMED_FIELDS
from at_allennlp.formats.reading import read_sentences
from at_allennlp.installation import CONFIGS, shipped_root
from at_allennlp.study.definition import READER_KEYS, Study, parse_study

DEFAULT_FOLDS = 5


def cross_validation_study(
    path: Path,
    overrides: str = "",
    *,
    folds: int | None = None,
    column: str | None = None,
    **reading: Any,
) -> Study:
    """`reading` has any of `READER_KEYS`.

    With a `column` of CoNLL-U, the models learn all four and are compared on that one.
    """
    folds = DEFAULT_FOLDS if folds is None else folds
    content: dict[str, Any] = {
        "column": column,
        "base": str(shipped_root() / CONFIGS / "columns_at.jsonnet"),
        "datasets": {path.stem: {"train": str(path.absolute()), "folds": folds, **reading}},
    }
    if column in NAMED_FIELDS and reading.get("tag_column") is None:
        content["overrides"] = {"dataset_reader.columns": list(NAMED_FIELDS)}
    study = parse_study(content, overrides, folder=Path(), source="--data")

    # Read once now, so that a bad file gives one message and not one from every run.
    overridden = {
        key: study.command_line_overrides.get(f"dataset_reader.{key}", reading.get(key))
        for key in (*READER_KEYS, "columns")
        if key != "scheme"
    }
    given = {key: value for key, value in overridden.items() if value is not None}
    sentences = read_sentences(path, **given)
    count = sum(1 for _ in sentences)
    if count < 2 * folds:
        raise InputError(
            f"{path} has {count} sentences, and {folds} folds need at least {2 * folds}. "
            "Are the sentences separated by blank lines? If so, use fewer --folds."
        )
    return study
