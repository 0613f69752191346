"""Counts of demuxing and decoding errors, and the warnings that report them."""

from dataclasses import dataclass

DURATION_TOLERANCE_S = 0.5
"""The declared duration of an intact file can exceed its last timestamp by this much."""


@dataclass
class DecodeStats:
    declared_duration_s: float = 0.0
    """The duration in the container header, or 0 if it has none."""
    max_timestamp_s: float = 0.0
    """The latest packet end time that was read, in any stream."""
    packet_count: int = 0
    corrupt_packet_count: int = 0
    corrupt_frame_count: int = 0
    ended_with_read_error: bool = False

    def get_warnings(self, decoded_duration_s: float) -> list[str]:
        warnings = []
        error_count = max(self.corrupt_packet_count, self.corrupt_frame_count)
        if corrupt_count := min(error_count, self.packet_count):
            warnings.append(
                f"{corrupt_count} of {self.packet_count} frames "
                f"({corrupt_count / self.packet_count:.1%}) are corrupt. "
                "The decodable frames were indexed."
            )
        if self.declared_duration_s - self.max_timestamp_s > DURATION_TOLERANCE_S:
            warnings.append(
                f"The file is truncated, or its header is wrong: {decoded_duration_s:.1f} s of the "
                f"declared {self.declared_duration_s:.1f} s were indexed."
            )
        elif self.ended_with_read_error:
            warnings.append(
                f"The file is unreadable after {decoded_duration_s:.1f} s. "
                "The frames before that time were indexed."
            )
        return warnings
