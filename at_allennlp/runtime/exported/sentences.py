"""All of an exported model that reads a word's neighbours."""

from collections.abc import Callable
from functools import partial

import numpy

from at_allennlp.runtime.cores import in_stages
from at_allennlp.runtime.exported.container import Members
from at_allennlp.runtime.exported.lanes import Lanes
from at_allennlp.runtime.exported.sessions import Session

LAYERS = "sentences.json"  # For each layer, it names the graphs of its directions.
ONE_GRAPH = "sentences.onnx"  # Where there is no such list, this does it all.
BELOW = "forward", "backward"  # the inputs that have the states of the layer before

_WORTH_A_THREAD = 500  # words
# A graph takes 2 kB for each, so with more, as in a word list, the graphs run one at a time.
_MOST_DISTINCT_ON_THREADS = 10_000


class ExportedSentences:
    """The sentence LSTM. Each direction of a layer is a graph, so that cores can share a batch."""

    def __init__(self, members: Members) -> None:
        layers = members.get(LAYERS, [[ONE_GRAPH]])
        self._layers = [[Session(members[name]) for name in names] for names in layers]

    def begin(
        self, table: numpy.ndarray, rows: numpy.ndarray, lanes: Lanes
    ) -> Callable[[], tuple[numpy.ndarray, numpy.ndarray]]:
        """Each word reads a row of `table`. Call the result for states, and each word's place."""
        inputs = {
            "table": table,
            "rows": rows[lanes.positions],
            "lengths": lanes.lengths,
            "links": lanes.links,
        }

        def run(graph: Session, *below: numpy.ndarray) -> numpy.ndarray:
            return graph(inputs | dict(zip(BELOW, below)))

        stages = [[partial(run, graph) for graph in graphs] for graphs in self._layers]
        is_shared = len(rows) >= _WORTH_A_THREAD and len(table) <= _MOST_DISTINCT_ON_THREADS
        directions = in_stages(stages, is_shared)
        return lambda: _flattened(numpy.concatenate(directions(), axis=-1), lanes)


def _flattened(states: numpy.ndarray, lanes: Lanes) -> tuple[numpy.ndarray, numpy.ndarray]:
    """A graph gives its states as (steps, lanes, size), or lane after lane as (words, size)."""
    if states.ndim == 2:
        return states, lanes.positions.argsort()
    return states.reshape(-1, states.shape[-1]), lanes.cells()
