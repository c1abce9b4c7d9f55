from allennlp.commands import Subcommand

import at_allennlp.plugin  # noqa: F401

Analyze, StudyCommand = Subcommand.by_name("analyze"), Subcommand.by_name("study")
