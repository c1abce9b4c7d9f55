"""What a learned splitter sees of a text, and what its labels mean."""
