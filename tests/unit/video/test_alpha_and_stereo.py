import av
import cv2
import numpy as np
import pytest

from tests.support.synthetic_frames import FRAME_SIZE, generate_background
from tests.support.video_scan import scan_file
from tests.support.video_writer import add_video_stream, encode_frames, write_video

LEFT_EYE, RIGHT_EYE = generate_background(1), generate_background(2)


def write_transparent_video(path, rgb, alpha, codec="png", pix_fmt="rgba"):
    image = np.dstack([rgb, alpha])
    with av.open(path, "w") as container:
        stream = add_video_stream(container, FRAME_SIZE, codec, pix_fmt=pix_fmt)
        for _ in range(5):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgba")))
        container.mux(stream.encode())
    return path


def draw_disk_mask():
    return cv2.circle(np.zeros(FRAME_SIZE[::-1], np.uint8), (160, 120), 60, 255, cv2.FILLED)


@pytest.mark.parametrize(
    ("filename", "codec", "pix_fmt", "level"),
    [
        ("a.mov", "prores_ks", "yuva444p10le", 0),
        ("a.mov", "qtrle", "argb", 128),
        ("a.mov", "png", "rgba", 255),
        ("a.webm", "libvpx-vp9", "yuva420p", 0),
    ],
)
def test_artwork_in_alpha_channel_contrasts_with_background(
    filename, codec, pix_fmt, level, tmp_path
):
    rgb = np.full_like(LEFT_EYE, level)
    path = write_transparent_video(tmp_path / filename, rgb, draw_disk_mask(), codec, pix_fmt)

    [keyframe] = scan_file(path).keyframes

    preview = cv2.imdecode(np.frombuffer(keyframe.jpeg, np.uint8), cv2.IMREAD_GRAYSCALE).astype(int)
    assert preview[120, 160] == pytest.approx(level, abs=5)
    assert abs(preview[10, 10] - level) > 100


@pytest.mark.parametrize("alpha_level", [0, 255])
def test_unused_alpha_channel_is_ignored(alpha_level, tmp_path):
    alpha = np.full(FRAME_SIZE[::-1], alpha_level, np.uint8)

    [keyframe] = scan_file(write_transparent_video(tmp_path / "a.mov", LEFT_EYE, alpha)).keyframes

    np.testing.assert_array_equal(keyframe.image, LEFT_EYE)


@pytest.mark.parametrize(
    ("stereo_mode", "image", "size"),
    [
        pytest.param("left_right", np.hstack([LEFT_EYE, RIGHT_EYE]), (640, 240), id="left_right"),
        pytest.param("right_left", np.hstack([RIGHT_EYE, LEFT_EYE]), (640, 240), id="right_left"),
        pytest.param("top_bottom", np.vstack([LEFT_EYE, RIGHT_EYE]), (320, 480), id="top_bottom"),
        pytest.param("left_right", np.hstack([LEFT_EYE, RIGHT_EYE]), FRAME_SIZE, id="half_width"),
        pytest.param("top_bottom", np.vstack([LEFT_EYE, RIGHT_EYE]), FRAME_SIZE, id="half_height"),
    ],
)
def test_only_left_eye_of_flagged_stereo_video_is_analyzed(stereo_mode, image, size, tmp_path):
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = add_video_stream(container, size)
        stream.metadata["stereo_mode"] = stereo_mode
        encode_frames(stream, [image] * 5)

    result = scan_file(tmp_path / "a.mkv")

    assert (result.summary.width, result.summary.height) == FRAME_SIZE
    assert cv2.absdiff(result.keyframes[0].image, LEFT_EYE).mean() < 4


def test_frame_packing_in_bitstream_is_applied(tmp_path):
    frames = [np.hstack([LEFT_EYE, RIGHT_EYE])] * 5
    path = write_video(tmp_path / "a.mp4", frames, options={"x264-params": "frame-packing=3"})

    assert cv2.absdiff(scan_file(path).keyframes[0].image, LEFT_EYE).mean() < 4
