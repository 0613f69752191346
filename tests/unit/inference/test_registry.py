import gzip
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
import safetensors.numpy
from tokenizers import Tokenizer
from tokenizers.models import WordLevel

from videotovecs.exceptions import ModelError
from videotovecs.inference.encoders.embedding_centering import center_text_embeddings
from videotovecs.inference.encoders.image_encoder import ImageEncoder
from videotovecs.inference.encoders.text_encoder import TextEncoder
from videotovecs.inference.registry import (
    CONVPOOL_SPECS,
    DETECTOR_SPECS,
    ENCODER_SPECS,
    SIGLIP,
    TOKENIZER_FILENAME,
    GraphSpec,
    build_default_profile,
    get_encoder_spec,
    list_model_specs,
)
from videotovecs.inference.runtime.device import RuntimeConfig
from videotovecs.inference.runtime.graph_loader import load_graph
from videotovecs.inference.weights.cache import ModelCache

PROFILE = build_default_profile("detr")
GRAPHS = [
    *(spec.graph for spec in (*DETECTOR_SPECS.values(), *CONVPOOL_SPECS.values())),
    *(graph for spec in ENCODER_SPECS.values() for graph in (spec.image_graph, spec.text_graph)),
]


def write_linear_graph(path, input_type, dimension):
    """Write a graph that multiplies its three input values by the tensor `projection`."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        linear ({input_type} x) => (float[n, {dimension}] y) {{
            values = Cast<to = 1>(x)
            rows = Flatten(values)
            y = MatMul(rows, projection)
        }}
    """)
    model.graph.initializer.add(
        name="projection", data_type=onnx.TensorProto.FLOAT, dims=[3, dimension]
    )
    path.write_bytes(gzip.compress(model.SerializeToString()))
    return GraphSpec(path, allows_bf16=False)


def create_linear_encoder(cache, dimension):
    """Return an encoder whose embedding is its input, truncated or zero-padded to `dimension`."""
    spec = replace(SIGLIP, repository="test/linear", revision=f"dimension-{dimension}")
    directory = cache.get_path(spec).parent
    directory.mkdir(parents=True)
    projection = np.eye(3, dimension, dtype=np.float32)
    safetensors.numpy.save_file({"projection": projection}, cache.get_path(spec))
    tokenizer = Tokenizer(WordLevel({"</s>": 0, "cat": 1}, unk_token="</s>"))
    tokenizer.save(str(cache.get_path(spec, TOKENIZER_FILENAME)))
    np.savetxt(directory / "image_mean.txt", 0.6 * np.eye(dimension)[0])
    np.savetxt(directory / "text_mean.txt", 0.75 * np.eye(dimension)[1])
    return replace(
        spec,
        dimension=dimension,
        image_graph=write_linear_graph(directory / "image.onnx.gz", "uint8[n, 1, 1, 3]", dimension),
        image_size_px=1,
        image_mean_path=directory / "image_mean.txt",
        text_graph=write_linear_graph(directory / "text.onnx.gz", "int64[n, 3]", dimension),
        token_count=3,
        text_mean_path=directory / "text_mean.txt",
    )


def test_two_profiles_use_encoders_of_different_dimensions_at_the_same_time(tmp_path, monkeypatch):
    cache, runtime, encoders = ModelCache(tmp_path), RuntimeConfig("cpu", 1), {}
    for dimension in (2, 5):
        new_spec = create_linear_encoder(cache, dimension)
        monkeypatch.setitem(ENCODER_SPECS, new_spec.id, new_spec)
        spec = get_encoder_spec(replace(PROFILE, scene_revision=new_spec.revision))
        encoders[spec] = ImageEncoder(cache, spec, runtime), TextEncoder(cache, spec, runtime)

    assert [spec.dimension for spec in encoders] == [2, 5]
    for spec, (image_encoder, text_encoder) in encoders.items():
        padding = [0] * (spec.dimension - 2)
        (image_vector,) = image_encoder.encode([np.full((4, 6, 3), (30, 40, 0), np.uint8)])
        (text_vector,) = center_text_embeddings(text_encoder.encode(["cat"]), spec)
        np.testing.assert_allclose(image_vector, [0, 1, *padding], atol=1e-6)
        np.testing.assert_allclose(text_vector, [0.8, -0.6, *padding], atol=1e-6)
        assert (
            image_encoder.encode([]).shape == text_encoder.encode([]).shape == (0, spec.dimension)
        )


@pytest.mark.parametrize(
    "field_name", ["detector", "detector_revision", "convpool_revision", "scene_revision"]
)
def test_an_unknown_model_is_reported_with_its_field_and_the_supported_value(field_name):
    profile = replace(PROFILE, **{field_name: "unknown"})

    with pytest.raises(ModelError, match=f"{field_name}='unknown'.*{getattr(PROFILE, field_name)}"):
        list_model_specs(profile)


def test_default_profile_ids_equal_those_of_release_0_1_0():
    assert build_default_profile("detr").id == "detr-e4993d80ca"
    assert build_default_profile("retinanet").id == "retinanet-31a5bee773"


@pytest.mark.parametrize("spec", ENCODER_SPECS.values(), ids=lambda spec: spec.name)
def test_the_means_have_the_dimension_of_their_encoder(spec):
    for path in (spec.image_mean_path, spec.text_mean_path):
        assert np.loadtxt(path).shape == (spec.dimension,)


@pytest.mark.parametrize("graph", GRAPHS, ids=lambda graph: graph.name)
def test_graphs_contain_no_weights_or_source_paths(graph):
    model = load_graph(graph)

    assert model.ByteSize() < 1_000_000
    assert b".py" not in model.SerializeToString()


def test_importing_the_registry_loads_no_runtime_or_hub_client():
    code = "import sys, videotovecs.inference.registry; print(*sys.modules)"

    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"onnx", "onnxruntime", "huggingface_hub", "torch"} & set(module_names)
