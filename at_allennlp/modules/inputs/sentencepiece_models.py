"""Turning a tokenizer of Hugging Face's back into the SentencePiece model that it came from.

SentencePiece itself splits a word ten times as fast, and needs far less memory.
"""

import base64
import json
from typing import Any

from sentencepiece.sentencepiece_model_pb2 import ModelProto

SENTENCEPIECE = "sentencepiece.model"


def tokenizer_members(tokenizer_json: bytes) -> dict[str, bytes]:
    """A tokenizer under its file's name, in the form that is quickest to open."""
    tokenizer = json.loads(tokenizer_json)
    normalizer = tokenizer["normalizer"] or {}
    if tokenizer["model"]["type"] == "Unigram" and normalizer.get("type") == "Precompiled":
        return {SENTENCEPIECE: _sentencepiece_model(tokenizer)}
    return {"tokenizer.model": tokenizer_json}


def _sentencepiece_model(tokenizer: dict[str, Any]) -> bytes:
    model, kinds = ModelProto(), ModelProto.SentencePiece
    special = {token["id"]: kinds.CONTROL for token in tokenizer["added_tokens"]}
    special[tokenizer["model"]["unk_id"]] = kinds.UNKNOWN
    vocabulary = tokenizer["model"]["vocab"]
    last_ids = {piece: index for index, (piece, _) in enumerate(vocabulary)}
    for index, (piece, score) in enumerate(vocabulary):
        if last_ids[piece] != index:  # Hugging Face takes the last, and SentencePiece refuses two.
            piece += f" {index}"  # No piece with a space ever matches.
        model.pieces.add(piece=piece, score=score, type=special.get(index, kinds.NORMAL))
    rules = tokenizer["normalizer"]["precompiled_charsmap"]
    model.normalizer_spec.precompiled_charsmap = base64.b64decode(rules)
    return model.SerializeToString()
