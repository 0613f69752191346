"""The file object that the demuxer reads."""

import errno
import os
from typing import BinaryIO

from videotovecs_worker.video.container_formats import HEADER_SIZE_BYTES


class InputStream:
    """Wraps `file` without exposing its name, so that only the content determines the format."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size_bytes = file.seek(0, os.SEEK_END)
        file.seek(0)
        self.header = file.read(HEADER_SIZE_BYTES)

    def read(self, size: int, /) -> bytes:
        return self._file.read(size)

    def tell(self) -> int:
        return self._file.tell()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Return the new position, or FFmpeg's error code if it would be negative.

        A corrupt index can contain any offset. An `OSError` would be reported as a storage failure.
        """
        position = offset + {os.SEEK_CUR: self.tell(), os.SEEK_END: self.size_bytes}.get(whence, 0)
        if position < 0:
            return -errno.EINVAL
        self._file.seek(min(position, self.size_bytes))
        return position
