"""Runs `scan_video` on a file and collects its messages."""

from dataclasses import dataclass

from videotovecs_worker.video.messages import Keyframe, ScanProgress, ScanSummary, VideoLimits
from videotovecs_worker.video.scan import scan_video


@dataclass(frozen=True)
class ScanResult:
    summary: ScanSummary
    keyframes: list[Keyframe]
    progress_fractions: list[float]

    @property
    def cut_times_s(self):
        return [shot.start_s for shot in self.summary.shots[1:]]

    @property
    def keyframe_times_s(self):
        return [keyframe.time_s for keyframe in self.keyframes]


def scan_file(path, **limits):
    """Scan the video at `path`. `limits` are fields of `VideoLimits`."""
    with path.open("rb") as file:
        *messages, summary = scan_video(file, VideoLimits(**limits), thread_count=2)
    return ScanResult(
        summary,
        keyframes=[message for message in messages if isinstance(message, Keyframe)],
        progress_fractions=[
            message.fraction for message in messages if isinstance(message, ScanProgress)
        ],
    )
