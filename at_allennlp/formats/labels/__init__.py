"""What labels mean: span schemes, their prefixes, and features."""
