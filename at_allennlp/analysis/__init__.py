"""Scores and statistics from predictions: plain functions that know no model and no file."""
