"""Labels that a file gives as numbers, which count from 0 in a list of names."""

from collections.abc import Sequence

from at_allennlp.errors import InputError, setting


def name_of(number: int, names: Sequence[str] | None, key: str) -> str | None:
    """None for a negative number, as data sets mark unknown tags so. `key` is what holds it."""
    if not names:
        raise InputError(
            f"{key} holds numbers, and the file does not say what they mean. List the names of 0, "
            f"1, 2 and so on with {setting('label_names')}, as in --label-names O,B-PER,I-PER."
        )
    if number >= len(names):
        raise InputError(
            f"{key} holds the number {number}, but the {len(names)} label names are those of 0 to "
            f"{len(names) - 1}. Give them all to {setting('label_names')}."
        )
    return names[number] if number >= 0 else None
