import pytest

from videotovecs.inference.runtime.device import RuntimeConfig
from videotovecs.inference.weights.cache import ModelCache
from videotovecs.settings import Settings


@pytest.fixture(scope="session")
def model_cache():
    return ModelCache.from_settings(Settings())


@pytest.fixture(scope="session")
def runtime():
    return RuntimeConfig("cpu", Settings().thread_count)


@pytest.fixture(scope="session")
def sample_images():
    """scikit-learn's two sample photographs, one in landscape and one transposed to portrait."""
    from sklearn.datasets import load_sample_images

    pagoda, flower = load_sample_images().images
    return [pagoda.copy(), flower.transpose(1, 0, 2).copy()]
