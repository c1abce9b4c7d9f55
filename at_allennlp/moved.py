"""Keeps the import paths of earlier releases working. New code should use the present ones."""

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Optional

_PACKAGE = "at_allennlp."

# A module that moved whole, or a package with all its modules.
_MODULES = {
    "formats.errors": "errors",
    "models.archive_format": "core.record",
    "models.metrics": "modules.heads.metrics",
    "models.posterior": "modules.heads.posterior",
    "modules.decoders": "modules.heads.decoders",
    "modules.input_table": "modules.embedders.input_table",
    "modules.lexicon": "modules.embedders.lexicon",
    "modules.subword_vectors": "modules.embedders.subword_vectors",
    "modules.word_table": "modules.embedders.word_table",
    "predictor": "models.predictor",
    "report.analyses": "report.findings",
    "report.export": "report.table_formats",
    "study.pool": "study.scheduling",
    "study.probes": "report.probes",
    "study.report": "report",
    "tagger": "runtime.tagger",
    "training.tagging": "training.run",
}

# A name that left a module which is still there.
_NAMES = {
    "commands.analyze.Analyze": "commands.subcommands.Analyze",
    "commands.init.Init": "commands.subcommands.Init",
    "commands.inspect.Inspect": "commands.subcommands.Inspect",
    "commands.main.MISSING_ALLENNLP": "installation.MISSING_ALLENNLP",
    "commands.study.StudyCommand": "commands.subcommands.StudyCommand",
    "commands.tag.Tag": "commands.subcommands.Tag",
    "data.labels.EXTENSION": "core.record.EXTENSION",
    "data.labels.LabelSet": "data.labels.label_set",
    "data.labels.SCHEME": "core.record.SCHEME",
    "data.labels.Tags": "core.labels.Tags",
    "data.labels.convert": "core.labels.convert",
    "data.labels.labels_needed": "core.labels.labels_needed",
    "formats.column_layout.Layout": "formats.column_layout.ColumnLayout",
    **{
        f"formats.column_layout.{name}": f"formats.rows.{name}"
        for name in "split_on_spaces unquote is_document_marker is_metadata".split()
    },
    "formats.column_layout.column_number": "formats.released.column_number",
    "formats.column_layout.find_layout": "formats.released.find_layout",
    "formats.jsonl.read_jsonl": "formats.released.read_jsonl",
    "formats.text.read_lines": "formats.lines.read_lines",
    "kernels.crf.best_paths": "core.chains.best_paths",
    "kernels.crf.path_probability": "core.chains.path_probability",
    "models.sequence_tagger.best_threading": "models.threads.best_threading",
    "report.tables.Column": "report.tables.TableColumn",
    "study.definition.Dataset": "study.definition.DatasetSettings",
    "study.definition.Variant": "study.definition.VariantSettings",
    "study.definition.read_jsonnet": "training.overrides.read_config",
    "study.grid.Run": "study.grid.PlannedRun",
    "study.worker.try_gpu": "training.pool.try_gpu",
}


def forwarding(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for a module that some names have left."""

    def find(name: str) -> Any:
        present = _NAMES.get(f"{module.removeprefix(_PACKAGE)}.{name}")
        if present is None:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        new_module, _, new_name = present.rpartition(".")
        return getattr(importlib.import_module(_PACKAGE + new_module), new_name)

    return find


def _present_name(module: str) -> Optional[str]:
    for old, new in _MODULES.items():
        if f"{module}.".startswith(f"{_PACKAGE}{old}."):
            return module.replace(_PACKAGE + old, _PACKAGE + new, 1)
    return None


class _MovedModules:
    """An import hook that gives the present module under its old name."""

    def find_spec(self, name: str, *_: Any) -> Optional[ModuleSpec]:
        present = _present_name(name) if name.startswith(_PACKAGE) else None
        return ModuleSpec(name, self, loader_state=present) if present else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)


sys.meta_path.insert(0, _MovedModules())
