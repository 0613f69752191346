"""Corrects isolated timestamps that lie far from those of the surrounding frames."""

from typing import Generic, NamedTuple, TypeVar

MIN_JUMP_S = 2.0
"""A timestamp at least this far from the previous one is either stray or follows a real gap."""
MAX_STRAY_COUNT = 4
"""The longest run of stray timestamps. It bounds the number of buffered frames."""
MIN_FINAL_JUMP_S = 1800.0
MIN_FINAL_JUMP_FRAME_COUNT = 10
"""No later frame can contradict the last one. It is stray if it follows at least this many frames,
after a gap that exceeds both MIN_FINAL_JUMP_S and their duration."""

ItemT = TypeVar("ItemT")


class Timestamped(NamedTuple, Generic[ItemT]):
    timestamp_s: float | None
    item: ItemT


class StrayTimestampFilter(Generic[ItemT]):
    """Buffers the items after a jump, until it is known whether the timestamps return from it."""

    def __init__(self) -> None:
        self._buffer: list[tuple[float, ItemT]] = []
        self._first_timestamp_s = 0.0
        self._previous_timestamp_s = 0.0
        self._accepted_count = 0

    def add_item(self, timestamp_s: float | None, item: ItemT) -> list[Timestamped[ItemT]]:
        """Return the items whose timestamps become final, in their original order."""
        if timestamp_s is None:
            return [*self._accept_buffer(), Timestamped(None, item)]
        offset_s = timestamp_s - self._previous_timestamp_s
        if self._buffer and self._is_return_from_jump(offset_s):
            step_s = max(offset_s, 0) / (len(self._buffer) + 1)
            self._buffer = [
                (self._previous_timestamp_s + index * step_s, stray_item)
                for index, (_, stray_item) in enumerate(self._buffer, start=1)
            ]
            return [*self._accept_buffer(), self._accept_item(timestamp_s, item)]
        if not self._buffer and (not self._accepted_count or abs(offset_s) < MIN_JUMP_S):
            return [self._accept_item(timestamp_s, item)]
        self._buffer.append((timestamp_s, item))
        if len(self._buffer) <= MAX_STRAY_COUNT:
            return []
        # The jump is real. The items after it can contain another one.
        (first, *remaining), self._buffer = self._buffer, []
        accepted = [self._accept_item(*first)]
        return accepted + [entry for buffered in remaining for entry in self.add_item(*buffered)]

    def finish_stream(self) -> list[Timestamped[ItemT]]:
        """Return the buffered items. A stray last item has the timestamp None."""
        if len(self._buffer) == 1 and self._accepted_count >= MIN_FINAL_JUMP_FRAME_COUNT:
            [(timestamp_s, item)] = self._buffer
            duration_s = self._previous_timestamp_s - self._first_timestamp_s
            if timestamp_s - self._previous_timestamp_s > max(MIN_FINAL_JUMP_S, duration_s):
                return [Timestamped(None, item)]
        return self._accept_buffer()

    def _is_return_from_jump(self, offset_s: float) -> bool:
        """Return whether a timestamp `offset_s` after the last accepted one continues from it."""
        jump_s = self._buffer[0][0] - self._previous_timestamp_s
        return -MIN_JUMP_S / 2 < offset_s < abs(jump_s) / 2 and all(
            abs(timestamp_s - self._previous_timestamp_s - offset_s) >= MIN_JUMP_S / 2
            for timestamp_s, _ in self._buffer
        )

    def _accept_buffer(self) -> list[Timestamped[ItemT]]:
        buffer, self._buffer = self._buffer, []
        return [self._accept_item(*buffered) for buffered in buffer]

    def _accept_item(self, timestamp_s: float, item: ItemT) -> Timestamped[ItemT]:
        if not self._accepted_count:
            self._first_timestamp_s = timestamp_s
        self._previous_timestamp_s = timestamp_s
        self._accepted_count += 1
        return Timestamped(timestamp_s, item)
