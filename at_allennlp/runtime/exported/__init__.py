"""Tagging with an export, which needs ONNX Runtime and no torch."""
