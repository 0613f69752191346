from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from videotovecs.algorithms.dffm import COCO_CLASSES, CONVPV, OV
from videotovecs.inference.encoders.text_encoder import TextEncoder
from videotovecs.inference.feature_extractor import FeatureExtractor
from videotovecs.inference.registry import SIGLIP, build_default_profile
from videotovecs.inference.runtime.device import RuntimeConfig
from videotovecs.inference.weights.cache import ModelCache
from videotovecs.settings import Settings

PROFILE = build_default_profile("detr")
CACHE = ModelCache.from_settings(Settings())
RUNTIME = RuntimeConfig("cpu", Settings().thread_count)


@pytest.fixture(scope="module")
def extractor():
    return FeatureExtractor(CACHE, PROFILE, RUNTIME)


@pytest.fixture(scope="module")
def text_encoder():
    return TextEncoder(CACHE, SIGLIP, RUNTIME)


def generate_noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8)


def test_two_cats_are_detected_and_match_their_text(
    evaluation_data_directory, extractor, text_encoder
):
    with Image.open(evaluation_data_directory / "coco/000000555705.jpg") as image:
        (features,) = extractor.extract([np.asarray(image)])

    assert features.dffm[OV][COCO_CLASSES.index("cat")] == 2
    assert features.dffm[CONVPV].any()
    assert (text_encoder.encode(["a car", "cats", "a dog"]) @ features.scene).argmax() == 1


@pytest.mark.parametrize("size", [(1, 1), (16, 8000), (8000, 1)])
def test_extreme_sizes_produce_finite_features(extractor, size):
    (features,) = extractor.extract([generate_noise(*size)])

    assert np.isfinite(features.dffm).all()
    assert np.linalg.norm(features.scene) == pytest.approx(1)


@pytest.mark.usefixtures("extractor")  # Its sessions are shared, and so loaded only once.
def test_features_do_not_depend_on_the_other_images_in_the_batch(monkeypatch):
    profile = replace(PROFILE, detector_size=128, score_threshold=1e-4)
    images = [generate_noise(90, 160), generate_noise(120, 70)]
    images.append(np.fliplr(generate_noise(180, 320, seed=1)))
    unbatched_extractor = FeatureExtractor(CACHE, profile, RUNTIME)
    monkeypatch.setattr(RuntimeConfig, "batch_size", 2)
    monkeypatch.setattr(RuntimeConfig, "crop_batch_size", 7)

    batched_features = FeatureExtractor(CACHE, profile, RUNTIME).extract(images)

    for image, actual in zip(images, batched_features, strict=True):
        (expected,) = unbatched_extractor.extract([image])
        assert expected.dffm[CONVPV].any()
        np.testing.assert_allclose(actual.dffm, expected.dffm, atol=1e-3)
        np.testing.assert_allclose(actual.scene, expected.scene, atol=1e-5)


def test_an_empty_input_gives_an_empty_output(extractor, text_encoder):
    assert extractor.extract([]) == []
    assert text_encoder.encode([]).shape == (0, 768)


def test_case_whitespace_and_punctuation_do_not_change_an_embedding(text_encoder):
    expected, actual = text_encoder.encode(["rockpop music", " Rock/Pop,\n MUSIC!\ud800"])

    np.testing.assert_array_equal(actual, expected)


def test_texts_of_any_length_are_encoded_from_several_threads(text_encoder):
    texts = ["", "a dog", "a very long query " * 5000]

    with ThreadPoolExecutor(3) as pool:
        vectors = np.vstack(list(pool.map(text_encoder.encode, [[text] for text in texts])))

    np.testing.assert_array_equal(vectors, text_encoder.encode(texts))
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
