"""Small video files whose content is unique within the process, so that none is a duplicate."""

from itertools import count

from tests.support.synthetic_frames import generate_shot
from tests.support.video_writer import write_video

FIRST_SEED = 500_000
"""Above every seed that a test passes to `generate_shot` itself."""
SHOT_DURATION_S = 1.2
"""Long enough to be detected as a shot with one keyframe."""

_seed_counter = count(FIRST_SEED)


def create_unique_video(directory, shot_count=1, filename=None):
    """Write a video of `shot_count` shots to `directory`, and return its path."""
    seeds = [next(_seed_counter) for _ in range(shot_count)]
    frames = [frame for seed in seeds for frame in generate_shot(seed, SHOT_DURATION_S)]
    return write_video(directory / (filename or f"clip{seeds[0]}.mp4"), frames)
