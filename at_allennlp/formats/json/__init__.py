"""JSON, as corpora and annotation tools write it."""
