"""Tagging with a trained model. Nothing here imports torch until a model is loaded."""
