"""The exception for a user's bad input."""


class InputError(ValueError):
    """Input that cannot be used. The message gives the file, the line, the cause and the remedy."""


def quoted(text: str) -> str:
    """A user's text for a message: short, on one line, with invisible characters spelled out."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def setting(name: str) -> str:
    """How a message names a setting, such as `tag_column`."""
    return f"--{name.replace('_', '-')} (`{name}` in a config)"
