"""Opening an export in as little time as possible."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from at_allennlp.runtime.exported.container import damaged, decoded, read_contents

if TYPE_CHECKING:
    from at_allennlp.runtime.exported.network import ExportedNetwork

SENTENCEPIECE = "pieces/sentencepiece.model"
_LARGEST_REUSED_BYTES = 30_000_000  # glibc keeps no block above 32 MiB.


def open_export(path: Path) -> "ExportedNetwork":
    _let_large_blocks_be_reused()
    contents = read_contents(path)
    try:
        return _network(contents)
    except (EOFError, KeyError, TypeError, ValueError, IndexError, RuntimeError) as error:
        raise damaged(path, error) from error


def _let_large_blocks_be_reused() -> None:
    """glibc hands a freed block back to the system if it is larger than any freed before.

    Tagging would then pay page faults for memory that the file's members had just left.
    """
    bytes(_LARGEST_REUSED_BYTES)  # Its pages are never touched.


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
