"""Compiled LSTM, CRF and table arithmetic on NumPy arrays."""
