"""The rules that split running text into words and sentences, with no training."""
