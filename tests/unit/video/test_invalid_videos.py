import errno
import io
import pickle
import select
import shutil
import socket
import struct

import av
import cv2
import numpy as np
import pytest

from tests.support.encoding_variants import ENCODING_VARIANTS
from tests.support.slow_parameters import mark_slow_except
from tests.support.synthetic_frames import FRAME_SIZE, generate_shot
from tests.support.video_scan import scan_file
from tests.support.video_writer import (
    add_audio_stream,
    add_video_stream,
    encode_audio,
    encode_frames,
    overwrite_bytes,
    write_video,
)
from videotovecs_worker.video.decoding import decoder
from videotovecs_worker.video.exceptions import InvalidVideoError
from videotovecs_worker.video.messages import Keyframe, VideoLimits
from videotovecs_worker.video.scan import scan_video

FRAMES = generate_shot(1, 1) + generate_shot(2, 1)
FRAME_PIXEL_COUNT = FRAME_SIZE.width * FRAME_SIZE.height


def get_error_code(content, **limits):
    """Scan the bytes, assert that the scan fails before any keyframe, and return the error code."""
    messages = []
    with pytest.raises(InvalidVideoError) as exception_info:
        messages.extend(scan_video(io.BytesIO(content), VideoLimits(**limits), thread_count=1))
    assert not any(isinstance(message, Keyframe) for message in messages)
    return exception_info.value.code


@pytest.fixture(params=["small_file", "large_file"])
def _file_size_mode(request, monkeypatch):
    """Run the test once with each of the decoder's probing strategies."""
    if request.param == "large_file":
        monkeypatch.setattr(decoder, "FULL_PROBE_MAX_BYTES", 0)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"Dear reader,\n" * 500,
        b"<html></html>",
        bytes(50_000),
        np.random.default_rng(0).bytes(99_999),
    ],
    ids=["empty", "text", "html", "zeros", "random"],
)
def test_arbitrary_data_is_not_a_video(content):
    assert get_error_code(content) == "not_a_video"


@pytest.mark.parametrize("extension", [".jpg", ".png", ".webp", ".bmp", ".tiff"])
def test_image_is_not_a_video(extension):
    _, encoded_image = cv2.imencode(extension, FRAMES[0])

    assert get_error_code(encoded_image.tobytes()) == "not_a_video"


def test_avif_image_is_not_a_video(tmp_path):
    path = write_video(tmp_path / "a.avif", FRAMES[:1], codec="libsvtav1")

    assert get_error_code(path.read_bytes()) == "not_a_video"


@pytest.mark.parametrize("archive_format", ["zip", "tar", "gztar"])
@pytest.mark.parametrize(
    "variant", mark_slow_except(["baseline", "mpeg_transport", "mpeg_program"], "mpeg_program")
)
def test_archive_containing_video_is_not_a_video(archive_format, variant, tmp_path):
    path = ENCODING_VARIANTS[variant](tmp_path, FRAMES)
    archive = shutil.make_archive(str(tmp_path / "archive"), archive_format, tmp_path, path.name)

    assert get_error_code((tmp_path / archive).read_bytes()) == "not_a_video"


def test_playlist_does_not_open_referenced_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "private.ts", FRAMES)

    assert get_error_code(b"ffconcat version 1.0\nfile private.ts\n") == "not_a_video"


def test_playlist_does_not_open_referenced_url(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        host, port = server.getsockname()
        url = f"http://{host}:{port}/a.ts"
        path = tmp_path / "playlist.m3u8"
        path.write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{url}\n#EXT-X-ENDLIST\n")

        with pytest.raises(InvalidVideoError, match="playlists"):
            scan_file(path)
        readable_sockets, _, _ = select.select([server], [], [], 0)
        assert readable_sockets == []


def create_reference_movie(path):
    """Return the MOV at `path` with its data reference replaced by an alias to that file."""
    content = bytearray(path.read_bytes())
    filename = path.name.encode()
    # A Mac OS alias record: a fixed header that contains the file name, then the directory
    # levels, an absolute path field (type 2) and the end marker.
    alias = bytes(50) + bytes([len(filename)]) + filename.ljust(63, b"\0") + bytes(16)
    alias += struct.pack(">hh16xhh", 1, 1, 2, len(filename) + 3)
    alias += b"/x:" + filename + b"\xff\xff\0\0"
    entry_offset = content.rindex(b"dref") + 12  # After the type, the flags and the entry count.
    content[entry_offset + 4 : entry_offset + 12] = b"alis" + bytes(4) + alias
    for atom_type in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref", b"alis"):
        size_offset = content.rindex(atom_type) - 4
        (atom_size,) = struct.unpack_from(">I", content, size_offset)
        struct.pack_into(">I", content, size_offset, atom_size + len(alias))
    return bytes(content)


def test_reference_movie_does_not_open_referenced_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    content = create_reference_movie(write_video(tmp_path / "private.mov", FRAMES))
    (tmp_path / "reference.mov").write_bytes(content)
    # Control: the reference resolves when FFmpeg is allowed to follow it.
    with av.open(tmp_path / "reference.mov", options={"enable_drefs": "1"}) as container:
        assert len(list(container.decode(video=0))) == len(FRAMES)

    assert get_error_code(content) == "corrupt_video"


@pytest.mark.parametrize("filename", ["a.m4a", "a.mka", "a.aac"])
def test_audio_file_has_no_video_stream(filename, tmp_path):
    with av.open(tmp_path / filename, "w") as container:
        encode_audio(add_audio_stream(container), duration_s=2)

    assert get_error_code((tmp_path / filename).read_bytes()) == "no_video_stream"


def test_cover_art_is_not_a_video_stream(tmp_path):
    with av.open(tmp_path / "song.mp4", "w") as container:
        audio_stream = add_audio_stream(container)
        cover_stream = add_video_stream(container, (64, 64), "png", pix_fmt="rgb24")
        cover_stream.disposition = av.stream.Disposition.attached_pic
        encode_frames(cover_stream, FRAMES[:1])
        encode_audio(audio_stream, duration_s=1)

    assert get_error_code((tmp_path / "song.mp4").read_bytes()) == "no_video_stream"


def test_unknown_codec_is_unsupported(tmp_path):
    path = write_video(tmp_path / "a.mkv", FRAMES)
    overwrite_bytes(path, b"V_MPEG4/ISO/AVC", 0, b"V_UNKNOWN")

    assert get_error_code(path.read_bytes()) == "unsupported_codec"


def test_mp4_without_index_is_corrupt(tmp_path):
    content = write_video(tmp_path / "a.mp4", FRAMES).read_bytes()

    assert get_error_code(content[: len(content) // 2]) == "corrupt_video"


def test_video_without_decodable_frames_is_corrupt(tmp_path):
    path = write_video(tmp_path / "a.mp4", FRAMES)
    content, atom_header_size = path.read_bytes(), 8
    payload_size = content.rindex(b"moov") - content.index(b"mdat") - atom_header_size
    overwrite_bytes(path, b"mdat", len(b"mdat"), bytes(payload_size))

    assert get_error_code(path.read_bytes()) == "corrupt_video"


@pytest.mark.usefixtures("_file_size_mode")
@pytest.mark.parametrize(
    "variant",
    mark_slow_except(
        ["baseline", "mkv", "no_duration", "mpeg_transport", "h264_elementary"], "baseline"
    ),
)
def test_video_above_duration_limit_is_rejected_before_decoding(variant, tmp_path):
    content = ENCODING_VARIANTS[variant](tmp_path, FRAMES * 3).read_bytes()

    assert get_error_code(content, max_duration_s=5) == "too_long"


@pytest.mark.usefixtures("_file_size_mode")
def test_duration_limit_ignores_wrong_declared_duration(tmp_path):
    overstated_path = ENCODING_VARIANTS["overstated_duration"](tmp_path, FRAMES)
    assert scan_file(overstated_path).summary.duration_s == pytest.approx(2)

    understated_path = ENCODING_VARIANTS["understated_duration"](tmp_path, FRAMES)
    assert get_error_code(understated_path.read_bytes(), max_duration_s=1) == "too_long"


@pytest.mark.parametrize(
    "variant",
    ["baseline", "webm", "mpeg_transport", "flv", "gif", "hevc_elementary", "mp4_av1", "realmedia"],
)
@pytest.mark.parametrize("max_pixels", [100, FRAME_PIXEL_COUNT - 1])
def test_resolution_above_pixel_limit_is_rejected(variant, max_pixels, tmp_path):
    content = ENCODING_VARIANTS[variant](tmp_path, FRAMES[:10]).read_bytes()

    assert get_error_code(content, max_pixels=max_pixels) == "resolution_too_high"


def test_resolution_change_above_pixel_limit_is_rejected(tmp_path):
    content = ENCODING_VARIANTS["resolution_change"](tmp_path, FRAMES).read_bytes()

    assert get_error_code(content, max_pixels=FRAME_PIXEL_COUNT) == "resolution_too_high"


def test_video_exactly_at_limits_is_indexed(tmp_path):
    path = write_video(tmp_path / "a.mp4", FRAMES, (330, 250))

    assert len(scan_file(path, max_pixels=330 * 250, max_duration_s=2).keyframes) == 2


class FailingFile(io.BytesIO):
    """Raises `OSError` once, on the read with index `failing_read_index`."""

    MAX_READ_BYTES = 4096
    """Short reads create many failure points in a small file."""

    def __init__(self, content, failing_read_index=None):
        super().__init__(content)
        self.failing_read_index = failing_read_index
        self.read_count = 0

    def read(self, size=-1):
        read_index = self.read_count
        self.read_count += 1
        if read_index == self.failing_read_index:
            raise OSError(errno.EIO, "storage is unavailable")
        return super().read(min(size, self.MAX_READ_BYTES))


@pytest.mark.parametrize("variant", mark_slow_except(["baseline", "mkv", "mpeg_transport"], "mkv"))
def test_storage_error_on_any_read_propagates_as_os_error(variant, tmp_path):
    content = ENCODING_VARIANTS[variant](tmp_path, FRAMES).read_bytes()
    healthy_file = FailingFile(content)
    list(scan_video(healthy_file, VideoLimits(), thread_count=1))

    for read_index in range(healthy_file.read_count):
        with pytest.raises(OSError, match="storage is unavailable"):
            list(scan_video(FailingFile(content, read_index), VideoLimits(), thread_count=1))


def test_invalid_video_error_is_picklable():
    error = pickle.loads(pickle.dumps(InvalidVideoError("too_long", "Split it.")))

    assert (error.code, error.detail) == ("too_long", "Split it.")
