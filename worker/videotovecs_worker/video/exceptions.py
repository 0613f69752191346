"""The errors for files that cannot be indexed. Each `detail` states the cause and a remedy."""

from typing import Self


class InvalidVideoError(Exception):
    """A permanent failure: retrying the same file gives the same `code`."""

    def __init__(self, code: str, detail: str) -> None:
        # Unpickling in the parent process calls the constructor with these arguments.
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail

    @classmethod
    def for_unsupported_format(cls) -> Self:
        return cls(
            "not_a_video",
            "The file is not in a supported video format. Images, playlists and archives are not "
            "indexed: upload the video itself, for example as MP4, MKV or WebM.",
        )

    @classmethod
    def for_missing_video_stream(cls) -> Self:
        return cls(
            "no_video_stream",
            "The file has no video stream, only audio, cover art or data. "
            "Upload a file with a video stream.",
        )

    @classmethod
    def for_unsupported_codec(cls) -> Self:
        return cls(
            "unsupported_codec",
            "There is no decoder for the codec of the video stream. "
            "Convert the file to H.264, HEVC, VP9 or AV1.",
        )

    @classmethod
    def for_corrupt_video(cls, cause: str) -> Self:
        return cls(
            "corrupt_video",
            f"The video is corrupt or incomplete: {cause}. "
            "Upload a complete copy, or export it again.",
        )

    @classmethod
    def for_exceeded_duration(cls, max_duration_s: float) -> Self:
        return cls(
            "too_long",
            f"The video is longer than the limit of {max_duration_s:g} s. "
            "Split it, or increase VIDEOTOVECS_MAX_DURATION_S.",
        )

    @classmethod
    def for_exceeded_resolution(cls, width: int, height: int, max_pixels: int) -> Self:
        return cls(
            "resolution_too_high",
            f"The resolution is {width}×{height}, above the limit of {max_pixels:,} pixels. "
            "Downscale the video, or increase VIDEOTOVECS_MAX_PIXELS.",
        )
