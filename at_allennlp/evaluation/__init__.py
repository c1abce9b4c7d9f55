"""Scores and statistics from predictions, without torch."""
