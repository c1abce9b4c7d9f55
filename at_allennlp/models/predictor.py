"""What `allennlp predict` runs."""

import json
from typing import Any, Optional

from allennlp.data import DatasetReader, Instance
from allennlp.models import Model
from allennlp.predictors import Predictor

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.json.jsonl import sentence_from_json
from at_allennlp.formats.source import BOM
from at_allennlp.models.network import TorchNetwork
from at_allennlp.runtime.tagger import BaseTagger, choose_splitter

Record = dict[str, Any]


@Predictor.register("sequence_tagger")
class SequenceTaggerPredictor(Predictor):
    """Takes {"tokens": [...]} or {"sentence": "..."}.

    `rules` and `language` say how to split the latter, as the flags of `at-allennlp tag` do.
    """

    def __init__(
        self,
        model: Model,
        dataset_reader: DatasetReader,
        frozen: bool = True,
        n_best: int = 0,
        language: Optional[str] = None,
        rules: bool = False,
    ) -> None:
        super().__init__(model, dataset_reader, frozen)
        self._tagger, self._n_best = BaseTagger(TorchNetwork(model, dataset_reader)), n_best
        self._language = language or self._tagger.language
        self._splitter = choose_splitter(self._tagger.network, rules, language)
        self._records_seen = 0

    def load_line(self, line: str) -> Record:
        try:
            return json.loads(line.removeprefix(BOM))
        except json.JSONDecodeError as error:
            raise InputError(
                f"The input line {quoted(line.strip())} is not JSON ({error.msg}). Write one "
                'object a line, like {"sentence": "Owls hunt"}, or use `at-allennlp tag`.'
            ) from None

    def predict_json(self, inputs: Record) -> Record:
        return self.predict_batch_json([inputs])[0]

    def predict_batch_json(self, inputs: list[Record]) -> list[Record]:
        return self._tag([self._words(record) for record in inputs])

    def predict_instance(self, instance: Instance) -> Record:
        return self.predict_batch_instance([instance])[0]

    def predict_batch_instance(self, instances: list[Instance]) -> list[Record]:
        return self._tag([instance["sentences"].words for instance in instances])

    def _json_to_instance(self, json_dict: Record) -> Instance:
        return self._dataset_reader.text_to_instance(self._words(json_dict))

    def _words(self, record: Record) -> list[str]:
        self._records_seen += 1
        where = f"Input {self._records_seen}"
        return sentence_from_json(record, where, self._language, splitter=self._splitter).words

    def _tag(self, sentences: list[list[str]]) -> list[Record]:
        return [result.to_json() for result in self._tagger.tag(sentences, self._n_best)]
