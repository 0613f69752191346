import pytest

from videotovecs.exceptions import ModelError
from videotovecs.inference.registry import CONVPOOL, RETINANET
from videotovecs.inference.runtime.graph_loader import load_linked_graph
from videotovecs.inference.weights.cache import ModelCache
from videotovecs.settings import Settings


@pytest.fixture
def convpool_path():
    return ModelCache.from_settings(Settings()).fetch_file(CONVPOOL)


def test_only_the_first_layers_of_vgg_are_downloaded(convpool_path):
    assert convpool_path.stat().st_size < 1_100_000


@pytest.mark.parametrize("size_bytes", [0, 100, 500_000])
def test_a_truncated_file_is_reported(convpool_path, tmp_path, size_bytes):
    (tmp_path / "model.safetensors").write_bytes(convpool_path.read_bytes()[:size_bytes])

    with pytest.raises(ModelError, match="does not contain the convpool weights"):
        load_linked_graph(CONVPOOL.graph, tmp_path / "model.safetensors")


def test_the_weights_of_another_model_are_reported_with_the_missing_tensor(convpool_path):
    with pytest.raises(ModelError, match=r"no float32 backbone\.body\.conv1\.weight"):
        load_linked_graph(RETINANET.graph, convpool_path)
