"""The scene embeddings of a video are robust to its container, codec and metadata."""

from itertools import islice

import av
import pytest

from tests.support.encoding_variants import ENCODING_VARIANTS
from tests.support.synthetic_frames import FPS, FRAME_SIZE
from tests.support.video_scan import scan_file
from tests.support.video_writer import write_video
from videotovecs.algorithms.distances import SceneMetric, match_videos
from videotovecs.inference.encoders.image_encoder import ImageEncoder
from videotovecs.inference.registry import SIGLIP
from videotovecs.inference.runtime.device import RuntimeConfig
from videotovecs.inference.weights.cache import ModelCache
from videotovecs.settings import Settings

pytestmark = pytest.mark.slow


def read_action_frames(data_directory, *actions):
    """Return the first second of the first clip of each action, concatenated."""
    frames = []
    for action in actions:
        with av.open(min((data_directory / "actions" / action).iterdir())) as container:
            frames.extend(
                frame.to_ndarray(width=FRAME_SIZE.width, height=FRAME_SIZE.height, format="rgb24")
                for frame in islice(container.decode(video=0), FPS)
            )
    return frames


@pytest.fixture(scope="module")
def baseline_frames(evaluation_data_directory):
    return read_action_frames(evaluation_data_directory, "biking", "golf_swing")


@pytest.fixture(scope="module")
def compute_distance_to_baseline(baseline_frames, tmp_path_factory):
    encoder = ImageEncoder(ModelCache.from_settings(Settings()), SIGLIP, RuntimeConfig("cpu", 2))

    def embed_keyframes(path):
        return encoder.encode([keyframe.image for keyframe in scan_file(path).keyframes])

    baseline_path = write_video(tmp_path_factory.mktemp("baseline") / "a.mp4", baseline_frames)
    baseline_vectors = embed_keyframes(baseline_path)
    return lambda path: (
        match_videos(SceneMetric(), baseline_vectors, embed_keyframes(path)).distance
    )


@pytest.fixture(scope="module")
def unrelated_distance(evaluation_data_directory, compute_distance_to_baseline, tmp_path_factory):
    frames = read_action_frames(evaluation_data_directory, "diving", "horse_riding")
    path = write_video(tmp_path_factory.mktemp("unrelated") / "a.mp4", frames)
    return compute_distance_to_baseline(path)


@pytest.mark.parametrize("variant", ENCODING_VARIANTS)
def test_variant_distance_is_less_than_half_of_unrelated_distance(
    variant,
    baseline_frames,
    compute_distance_to_baseline,
    unrelated_distance,
    tmp_path,
    record_property,
):
    path = ENCODING_VARIANTS[variant](tmp_path, baseline_frames)

    ratio = compute_distance_to_baseline(path) / unrelated_distance

    record_property("ratio", ratio)
    assert ratio < 0.5
