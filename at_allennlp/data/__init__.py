"""Dataset readers, their fields, and finding corpora."""
