"""A word's spellings and pieces, and batches of words laid end to end."""
