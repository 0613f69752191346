"""The segments that two videos share, found from their fingerprints."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from videotovecs.algorithms.copy_detection.fingerprints import SAMPLE_INTERVAL_S, Fingerprint
from videotovecs.algorithms.copy_detection.seed_matching import compute_descriptors, find_seeds
from videotovecs.algorithms.copy_detection.segment_extension import (
    MAX_GAP_LENGTH,
    MatchedRange,
    SegmentExtender,
)
from videotovecs.algorithms.types import FloatArray

BASE_FAILURE_LIMIT = 7
"""The seeds without a confident match after which the search stops, for the shortest probe."""
SAMPLES_PER_EXTRA_FAILURE = 10
"""The limit grows by 1 for this many probe samples, because a longer probe has more false seeds."""
MAX_FAILURE_LIMIT = 300
"""It bounds the time for a pair of long videos."""
MERGE_OFFSET_TOLERANCE = 2
"""In samples. Adjacent ranges whose offsets differ by less are one segment."""
MAX_MERGE_GAP_LENGTH = 2 * MAX_GAP_LENGTH
"""In samples: one gap at the end of each of the two ranges."""
MIN_TRIMMED_LENGTH = 4
"""In samples. A shorter remainder of a trimmed range is an artifact of inexact boundaries."""


# The class name and the field names are part of the OpenAPI schema.
@dataclass(frozen=True, order=True)
class Segment:
    query_start_s: float
    query_end_s: float
    start_s: float
    end_s: float

    def swap_videos(self) -> "Segment":
        return Segment(self.start_s, self.end_s, self.query_start_s, self.query_end_s)


@dataclass(frozen=True)
class Overlap:
    score: float
    """The fraction of the shorter video that also occurs in the longer one."""
    segments: tuple[Segment, ...]
    """In ascending order of `query_start_s`."""


def find_overlap(query: Fingerprint, other: Fingerprint) -> Overlap | None:
    """Return the segments that `query` and `other` share, or None if there are none.

    Swapping the arguments swaps the two sides of each segment, and changes nothing else.
    """
    is_swapped = (len(query), query.tobytes()) > (len(other), other.tobytes())
    probe, reference = (other, query) if is_swapped else (query, other)
    if not len(probe):
        return None
    candidates = _find_matched_ranges(probe.astype(np.float32), reference.astype(np.float32))
    matches = _merge_adjacent_ranges(_resolve_overlaps(candidates))
    if not matches:
        return None
    segments = [_convert_to_segment(match, len(reference)) for match in matches]
    if is_swapped:
        segments = [segment.swap_videos() for segment in segments]
    return Overlap(sum(match.length for match in matches) / len(probe), tuple(sorted(segments)))


def _find_matched_ranges(probe: FloatArray, reference: FloatArray) -> list[MatchedRange]:
    """Extend the seeds in descending order of similarity, until the failure limit is reached."""
    extender = SegmentExtender(probe, reference, compute_descriptors(reference))
    seeds = find_seeds(probe, extender.reference_descriptors)
    failure_limit = min(
        BASE_FAILURE_LIMIT + len(probe) // SAMPLES_PER_EXTRA_FAILURE, MAX_FAILURE_LIMIT
    )
    is_confidently_matched = np.zeros(len(probe), bool)
    matches, failure_count = [], 0
    for seed in sorted(seeds, key=lambda seed: -seed.similarity):
        if is_confidently_matched[seed.probe_index]:
            continue
        if match := extender.extend_seed(seed):
            matches.append(match)
        if match and match.is_confident:
            is_confidently_matched[match.start : match.stop] = True
        else:
            failure_count += 1
            if failure_count == failure_limit:
                break
    return matches


def _resolve_overlaps(candidates: Iterable[MatchedRange]) -> list[MatchedRange]:
    """Assign each probe sample to the candidate with the highest motion score, and sort by start.

    Only a confident candidate may use reference samples that a better one already uses.
    """
    accepted: list[MatchedRange] = []
    for candidate in sorted(candidates, key=lambda match: -match.motion_score):
        excluded_ranges = [(match.start, match.stop) for match in accepted]
        if not candidate.is_confident:
            for match in accepted:
                shift = round(match.offset - candidate.offset)
                excluded_ranges.append((match.start + shift, match.stop + shift))
        trimmed = _trim_range(candidate, excluded_ranges)
        if trimmed == candidate or trimmed.length >= MIN_TRIMMED_LENGTH:
            accepted.append(trimmed)
    return sorted(accepted, key=lambda match: match.start)


def _trim_range(match: MatchedRange, excluded_ranges: list[tuple[int, int]]) -> MatchedRange:
    """Return the first part of `match` outside `excluded_ranges`, which are (start, stop) pairs."""
    for start, stop in sorted(excluded_ranges):
        if start <= match.start < stop:
            match = replace(match, start=stop)
        elif match.start < start < match.stop:
            match = replace(match, stop=start)
    return match


def _merge_adjacent_ranges(matches: list[MatchedRange]) -> list[MatchedRange]:
    merged: list[MatchedRange] = []
    for match in matches:
        if merged and _can_merge(merged[-1], match):
            merged[-1] = replace(merged[-1], stop=match.stop)
        else:
            merged.append(match)
    return merged


def _can_merge(first: MatchedRange, second: MatchedRange) -> bool:
    is_adjacent = second.start - first.stop <= MAX_MERGE_GAP_LENGTH
    return is_adjacent and abs(second.offset - first.offset) < MERGE_OFFSET_TOLERANCE


def _convert_to_segment(match: MatchedRange, reference_length: int) -> Segment:
    """Clip `match` to the reference and convert it to seconds, with the probe as the query."""
    start, stop = max(match.start, -match.offset), min(match.stop, reference_length - match.offset)
    indexes = (start, stop, start + match.offset, stop + match.offset)
    return Segment(*(index * SAMPLE_INTERVAL_S for index in indexes))
