"""Opening an export in as little time as possible."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from at_allennlp.runtime.exported.container import damaged, decoded, read_contents

if TYPE_CHECKING:
    from at_allennlp.runtime.exported.network import ExportedNetwork

SENTENCEPIECE = "pieces/sentencepiece.model"


def open_export(path: Path) -> "ExportedNetwork":
    contents = read_contents(path)
    try:
        return _network(contents)
    except (EOFError, KeyError, TypeError, ValueError, IndexError, RuntimeError) as error:
        raise damaged(path, error) from error


def _network(contents: dict[str, bytes]) -> "ExportedNetwork":
    """SentencePiece builds its table on another core, while this one imports the rest."""
    with ThreadPoolExecutor(1) as pool:
        sentencepiece = pool.submit(sentencepiece_of, contents.pop(SENTENCEPIECE, None))
        from at_allennlp.runtime.exported.network import ExportedNetwork

        members = {name: decoded(name, contents.pop(name)) for name in list(contents)}
        network = ExportedNetwork(members, sentencepiece.result)
        sentencepiece.result()  # Damage is reported now, and not at the first word.
    return network


def sentencepiece_of(model: bytes | None) -> Any:
    if model is None:
        return None
    from sentencepiece import SentencePieceProcessor

    return SentencePieceProcessor(model_proto=model)
