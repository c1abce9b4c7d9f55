"""Running ONNX graphs."""

import os

import numpy

# Otherwise ONNX Runtime reports its use to its maker. It reads this as it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime  # noqa: E402

Inputs = dict[str, numpy.ndarray]


class Session:
    """A graph with one output. Each call runs on its caller's thread alone."""

    def __init__(self, graph: bytes) -> None:
        # A tensor that is to be read from a file names it under this key, at whatever depth.
        if b"location" in graph:
            raise ValueError("a graph declares external data, and so would read other files")
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.load_model_format", "ONNX")
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # Errors are raised, so they need no printing.
        options.enable_mem_pattern = False  # It would keep a plan for every shape of batch.
        options.enable_cpu_mem_arena = False  # Graphs and NumPy then reuse each other's memory.
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise ValueError(str(error)) from error
        # It keeps the graph's bytes, to try another provider with, and there is none.
        self._session.disable_fallback()
        self._session._model_bytes = None
        self.input_names = [each.name for each in self._session.get_inputs()]

    def __call__(self, inputs: Inputs) -> numpy.ndarray:
        """It takes those of the inputs that it has a use for."""
        return self._session.run(None, {name: inputs[name] for name in self.input_names})[0]
