import av
import pytest

from tests.support.synthetic_frames import FPS, generate_shot
from tests.support.video_scan import scan_file
from tests.support.video_writer import write_video
from videotovecs_worker.video.stray_timestamps import StrayTimestampFilter

FRAMES = generate_shot(1, 1) + generate_shot(2, 1)


def shift_packet_timestamp(source_path, output_path, packet_index, shift_s):
    with av.open(source_path) as source, av.open(output_path, "w") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        for index, packet in enumerate(packet for packet in source.demux() if packet.size):
            if index == packet_index:
                packet.pts += round(shift_s / float(packet.time_base))
            packet.stream = stream
            output.mux(packet)
    return output_path


@pytest.mark.parametrize(
    ("timestamps_s", "expected_timestamps_s"),
    [
        pytest.param([0, 1, 9000, 3, 4], [0, 1, 2, 3, 4], id="ahead"),
        pytest.param([50, 51, 0, 53], [50, 51, 52, 53], id="behind"),
        pytest.param([0, 9000, 9001, 3], [0, 1, 2, 3], id="run"),
        pytest.param([0, 60, 61, 9000, 63, 64, 65], [0, 60, 61, 62, 63, 64, 65], id="after_gap"),
        pytest.param([*range(10), 9000], [*range(10), None], id="last"),
        pytest.param([*range(10), 70], [*range(10), 70], id="pause_before_last"),
        pytest.param([0, 1, 9000, 9001], [0, 1, 9000, 9001], id="gap"),
        pytest.param([50, 51, 0, 1], [50, 51, 0, 1], id="reset"),
        pytest.param(range(0, 72_000, 3600), list(range(0, 72_000, 3600)), id="time_lapse"),
    ],
)
def test_only_stray_timestamps_are_replaced(timestamps_s, expected_timestamps_s):
    timestamp_filter = StrayTimestampFilter()

    entries = [
        entry
        for index, timestamp_s in enumerate(timestamps_s)
        for entry in timestamp_filter.add_item(timestamp_s, index)
    ] + timestamp_filter.finish_stream()

    assert [entry.timestamp_s for entry in entries] == expected_timestamps_s
    assert [entry.item for entry in entries] == list(range(len(timestamps_s)))


@pytest.mark.parametrize(
    ("filename", "packet_index", "shift_h"), [("b.mp4", 10, 3), ("b.mkv", 10, 20), ("b.mkv", 49, 3)]
)
def test_stray_timestamp_changes_neither_duration_nor_cuts(
    filename, packet_index, shift_h, tmp_path
):
    source_path = write_video(tmp_path / "a.mp4", FRAMES, max_b_frames=0)
    path = shift_packet_timestamp(source_path, tmp_path / filename, packet_index, shift_h * 3600)

    result = scan_file(path)

    assert result.summary.duration_s == pytest.approx(2, abs=0.05)
    assert result.cut_times_s == pytest.approx([1], abs=0.05)


def test_gap_in_motion_triggered_recording_is_preserved(tmp_path):
    timestamps_s = [index / FPS + (120 if index >= FPS else 0) for index in range(len(FRAMES))]

    result = scan_file(write_video(tmp_path / "a.mkv", FRAMES, timestamps_s=timestamps_s))

    assert result.summary.duration_s == pytest.approx(122, abs=0.05)
    assert result.cut_times_s == pytest.approx([121], abs=0.05)
