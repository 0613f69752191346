import pytest

from videotovecs_worker.video.timestamps import TimestampNormalizer

FRAME_DURATION_S = 0.5


@pytest.mark.parametrize(
    ("timestamps_s", "allow_discontinuities", "expected_times_s"),
    [
        pytest.param([7, 7.5, 9], False, [0, 0.5, 2], id="start_offset"),
        pytest.param([None, None, None], False, [0, 0.5, 1], id="missing"),
        pytest.param([3, 3, 3], False, [0, 0.5, 1], id="constant"),
        pytest.param([0, 1, 1, 1.5], False, [0, 1, 1, 1.5], id="repeated"),
        pytest.param([0, 1, 0.75, 1.5], False, [0, 1, 1, 1.5], id="out_of_order"),
        pytest.param([5, 5.5, 0, 0.5], False, [0, 0.5, 1, 1.5], id="reset"),
        pytest.param([0, 60, 60.5], False, [0, 60, 60.5], id="pause"),
        pytest.param([0, 60, 60.5], True, [0, 0.5, 1], id="discontinuity"),
    ],
)
def test_times_start_at_zero_and_never_decrease(
    timestamps_s, allow_discontinuities, expected_times_s
):
    normalizer = TimestampNormalizer(allow_discontinuities)

    times_s = [
        normalizer.normalize_timestamp(timestamp_s, FRAME_DURATION_S)
        for timestamp_s in timestamps_s
    ]

    assert times_s == expected_times_s
    assert normalizer.end_s == expected_times_s[-1] + FRAME_DURATION_S


def test_unknown_frame_duration_defaults_to_previous_frame_interval():
    normalizer = TimestampNormalizer(allow_discontinuities=False)
    normalizer.normalize_timestamp(0, duration_s=0)
    normalizer.normalize_timestamp(2, duration_s=0)

    assert normalizer.end_s == 4
