"""Perturbations, and the trainer callback that applies them."""
