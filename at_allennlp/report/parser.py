"""allennlp-models' biaffine parser, made small enough to train on a CPU in minutes."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from at_allennlp.evaluation.scoring import Arcs
from at_allennlp.formats.destination import open_destination
from at_allennlp.modules.run_files import load_tensors
from at_allennlp.report.collect import read_cache, write_cache

_MODEL = {
    "type": "biaffine_parser",
    "text_field_embedder": {"token_embedders": {"tokens": {"embedding_dim": 64}}},
    "pos_tag_embedding": {"embedding_dim": 48, "vocab_namespace": "pos"},
    "encoder": {
        "type": "lstm",
        "input_size": 112,
        "hidden_size": 100,
        "num_layers": 2,
        "dropout": 0.2,
        "bidirectional": True,
    },
    "arc_representation_dim": 100,
    "tag_representation_dim": 32,
    "dropout": 0.2,
    "input_dropout": 0.2,
}
_BATCH_SENTENCES = 32
_OPTIMIZER = {"type": "adam", "lr": 0.006, "betas": [0.9, 0.9]}
_VERSION = 1  # Raise it when training changes in a way that the settings above do not show.


class Tree(NamedTuple):
    """A sentence with each word's head and relation."""

    words: list[str]
    tags: list[str]
    arcs: list[tuple[int, str]]


class Parser:
    """Trained when first needed. Its weights and its parses are kept under `cache`."""

    def __init__(self, training: Sequence[Tree], epochs: int, cache: Path) -> None:
        self._training, self._epochs = training, epochs
        recipe = [_VERSION, _MODEL, _BATCH_SENTENCES, _OPTIMIZER, epochs, training]
        self._folder = cache / f"parser-{_digest(recipe)}"

    def parse(self, sentences: Sequence[tuple[list[str], list[str]]]) -> list[Arcs]:
        """Each (words, tags)'s tree. Runs agree on most sentences, and each is parsed once."""
        path = self._folder / "parses.json.gz"
        parses, keys = read_cache(path), list(map(_digest, sentences))
        new = {key: sentence for key, sentence in zip(keys, sentences) if key not in parses}
        waiting = sorted(new, key=lambda key: len(new[key][0]))
        while waiting:
            # Tree decoding holds a score for every relation between every two words.
            count = max(1, min(16, 20_000 // len(new[waiting[-1]][0]) ** 2))
            batch, waiting = waiting[-count:], waiting[:-count]
            parses.update(zip(batch, self._decode([new[key] for key in batch]), strict=True))
        if new:
            write_cache(path, parses)
        return [[(head, relation) for head, relation in parses[key]] for key in keys]

    def _decode(self, sentences: Sequence[tuple[list[str], list[str]]]) -> list[Arcs]:
        import torch
        from allennlp.data import Batch

        model, batch = self._model, Batch([self._instance(*sentence) for sentence in sentences])
        batch.index_instances(model.vocab)
        with torch.no_grad():
            output = model.make_output_human_readable(model(**batch.as_tensor_dict()))
        trees = zip(output["predicted_heads"], output["predicted_dependencies"], strict=True)
        return [list(zip(map(int, heads), relations, strict=True)) for heads, relations in trees]

    @cached_property
    def _reader(self) -> Any:
        from allennlp.data.fields import SequenceLabelField
        from allennlp.data.token_indexers import SingleIdTokenIndexer
        from allennlp_models.structured_prediction import UniversalDependenciesDatasetReader

        # The reader's "pos" namespace is padded on purpose, which AllenNLP would warn of.
        SequenceLabelField._already_warned_namespaces.add("pos")
        indexer = SingleIdTokenIndexer(lowercase_tokens=True)
        return UniversalDependenciesDatasetReader({"tokens": indexer})

    def _instance(self, words: list[str], tags: list[str], arcs: Arcs | None = None) -> Any:
        dependencies = [(relation, head) for head, relation in arcs] if arcs else None
        return self._reader.text_to_instance(words, tags, dependencies)

    @cached_property
    def _model(self) -> Any:
        import torch
        from allennlp.common import Params
        from allennlp.common.util import prepare_environment
        from allennlp.data import Vocabulary
        from allennlp.models import Model

        instances = [self._instance(*tree) for tree in self._training]
        # Words seen once become the unknown word, so that its vector is trained.
        counts: Any = defaultdict(Counter)
        for instance in instances:  # from_instances would draw a progress bar
            instance.count_vocab_items(counts)
        vocab = Vocabulary(counts, min_count={"tokens": 2})
        prepare_environment(Params({}))
        model = Model.from_params(Params(_MODEL).duplicate(), vocab=vocab)
        weights = self._folder / "weights.th"
        if weights.exists():
            model.load_state_dict(load_tensors(weights))
        else:
            self._train(model, instances)
            self._folder.mkdir(parents=True, exist_ok=True)
            with open_destination(weights) as file:
                torch.save(model.state_dict(), file)
        return model.eval()

    def _train(self, model: Any, instances: list[Any]) -> None:
        import torch
        from allennlp.common import Params
        from allennlp.data import Batch
        from allennlp.data.samplers import BucketBatchSampler
        from allennlp.training.optimizers import Optimizer
        from tqdm import trange

        # AllenNLP's trainer would bring its logs, checkpoints and a progress bar for each epoch.
        Batch(instances).index_instances(model.vocab)
        sampler = BucketBatchSampler(_BATCH_SENTENCES, sorting_keys=["words"])
        optimizer = Optimizer.from_params(
            Params(_OPTIMIZER).duplicate(), model_parameters=list(model.named_parameters())
        )
        steps = self._epochs * sampler.get_num_batches(instances)
        decay = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: min(1, 2 - 2 * n / steps))
        model.train()
        for _ in trange(self._epochs, desc="Training the parser", leave=False, disable=None):
            for indices in sampler.get_batch_indices(instances):
                optimizer.zero_grad()
                model(**Batch([instances[i] for i in indices]).as_tensor_dict())["loss"].backward()
                torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
                optimizer.step()
                decay.step()


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:20]
