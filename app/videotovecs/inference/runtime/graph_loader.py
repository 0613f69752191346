"""Loads the ONNX graphs, which contain no weights, and links them to safetensors files."""

import gzip
from pathlib import Path

import onnx

from videotovecs.exceptions import ModelError, summarize_exception
from videotovecs.inference.registry import GraphSpec
from videotovecs.inference.weights.safetensors_header import read_tensor_entries


def load_graph(graph: GraphSpec) -> onnx.ModelProto:
    """Return the graph with initializers that have a name and a shape, but no data."""
    return onnx.load_from_string(gzip.decompress(graph.path.read_bytes()))


def load_linked_graph(graph: GraphSpec, weights_path: Path) -> onnx.ModelProto:
    """Return the graph with each initializer as external data in the file `weights_path`.

    The runtime memory-maps that file, so the weights are stored once and never parsed.
    """
    model = load_graph(graph)
    try:
        with weights_path.open("rb") as file:
            entries = read_tensor_entries(file)
        file_size = weights_path.stat().st_size
        if any(entry.offset_bytes + entry.size_bytes > file_size for entry in entries.values()):
            raise ValueError("it is truncated")
        for tensor in model.graph.initializer:
            entry = entries.get(tensor.name)
            if entry is None or (entry.dtype, entry.shape) != ("F32", tuple(tensor.dims)):
                raise ValueError(f"it has no float32 {tensor.name} of shape {list(tensor.dims)}")
            tensor.data_location = onnx.TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value=weights_path.name)
            tensor.external_data.add(key="offset", value=str(entry.offset_bytes))
            tensor.external_data.add(key="length", value=str(entry.size_bytes))
    except (OSError, ValueError) as error:
        raise ModelError(
            f"{weights_path} does not contain the {graph.name} weights "
            f"({summarize_exception(error)}). Specify the correct file or, if it is in the cache, "
            "delete it so that it is downloaded again."
        ) from error
    return model
