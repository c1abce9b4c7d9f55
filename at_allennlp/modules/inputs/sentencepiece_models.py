"""Turning a tokenizer of Hugging Face's back into the SentencePiece model that it came from.

SentencePiece itself splits a word ten times as fast, and needs far less memory.
"""

import base64
from collections.abc import Iterable
from typing import Any

from sentencepiece.sentencepiece_model_pb2 import ModelProto


def came_from_sentencepiece(tokenizer: dict[str, Any]) -> bool:
    normalizer = tokenizer["normalizer"] or {}
    return tokenizer["model"]["type"] == "Unigram" and normalizer.get("type") == "Precompiled"


def sentencepiece_model(tokenizer: dict[str, Any], ids: Iterable[int]) -> bytes:
    """It has the pieces with these ids, and numbers them anew."""
    model, kinds = ModelProto(), ModelProto.SentencePiece
    special = {token["id"]: kinds.CONTROL for token in tokenizer["added_tokens"]}
    special[tokenizer["model"]["unk_id"]] = kinds.UNKNOWN
    vocabulary = tokenizer["model"]["vocab"]
    last_ids = {piece: index for index, (piece, _) in enumerate(vocabulary)}
    for index in ids:
        piece, score = vocabulary[index]
        if last_ids[piece] != index:  # Hugging Face takes the last, and SentencePiece refuses two.
            piece += f" {index}"  # No piece with a space ever matches.
        model.pieces.add(piece=piece, score=score, type=special.get(index, kinds.NORMAL))
    rules = tokenizer["normalizer"]["precompiled_charsmap"]
    model.normalizer_spec.precompiled_charsmap = base64.b64decode(rules)
    return model.SerializeToString()
