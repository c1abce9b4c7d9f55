"""Column files, spreadsheets and tagged lines."""
