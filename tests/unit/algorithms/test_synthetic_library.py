import numpy as np
import pytest

from tests.support.synthetic_dataset import generate_dataset
from tests.support.synthetic_library import generate_videos
from videotovecs.algorithms.dffm import BV, CONVPV, OV, SV, compute_dffm
from videotovecs.algorithms.distances import compute_mean_vector
from videotovecs.algorithms.types import Detections

SOURCE_FEATURES = generate_dataset(40).features


@pytest.fixture(scope="module")
def features_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("synthetic") / "features.npz"
    rng, scene_vectors = np.random.default_rng(0), np.concatenate(SOURCE_FEATURES.keyframes)
    dffms = [
        compute_dffm(
            Detections(rng.integers(5, size=count), np.full(count, 0.9), np.zeros((count, 4))),
            rng.random((count, 128)),
        )
        for count in rng.integers(4, size=len(scene_vectors))
    ]
    keyframe_counts = [len(frames) for frames in SOURCE_FEATURES.keyframes]
    np.savez(path, counts=keyframe_counts, scene=scene_vectors, dffm=dffms)
    return path


@pytest.mark.slow
def test_videos_are_nearest_to_their_source_and_average_ten_shots(features_path):
    shot_counts, is_nearest_to_source = [], []
    for video in generate_videos(features_path, 2000, seed=0):
        shot_counts.append(len(video.scene))
        similarities = SOURCE_FEATURES.mean_scene @ compute_mean_vector(video.scene)
        is_nearest_to_source.append(similarities.argmax() == video.source_index)
    assert np.mean(is_nearest_to_source) > 0.9
    assert 8 < np.mean(shot_counts) < 13
    assert max(shot_counts) > 200


def test_keyframes_are_valid_features(features_path):
    for video in generate_videos(features_path, 50, seed=0):
        np.testing.assert_allclose(np.linalg.norm(video.scene, axis=1), 1, rtol=1e-5)
        np.testing.assert_array_equal(video.dffm[:, BV], video.dffm[:, OV] > 0)
        assert (video.dffm[:, SV] <= video.dffm[:, OV]).all()
        assert not video.dffm[~video.dffm[:, OV].any(axis=1), CONVPV].any()
        assert (np.diff(video.time_s, prepend=0) > 0).all()


def test_seed_determines_the_videos(features_path):
    first, same_seed, other_seed = (
        next(generate_videos(features_path, 1, seed)).scene.sum() for seed in (1, 1, 2)
    )
    assert first == same_seed != other_seed
