"""Embedders, encoders and decoders."""
