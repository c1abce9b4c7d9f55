"""The `at-allennlp` program and its subcommands."""
