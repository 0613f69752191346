"""Which file a video is, and the second file that it holds during a replacement."""

from dataclasses import asdict, dataclass, fields
from typing import Self

from videotovecs.db.models import Video
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.services.context import AppContext


@dataclass(frozen=True)
class VideoFile:
    """The columns of a video that identify its file. `Video.standby_file` stores these fields."""

    filename: str | None
    size_bytes: int
    sha256: str | None = None
    storage_key: str | None = None
    source_url: str | None = None
    source_version: str | None = None
    content_type: str | None = None

    @classmethod
    def from_video(cls, video: Video) -> Self:
        return cls(**{field.name: getattr(video, field.name) for field in fields(cls)})

    def apply_to_video(self, video: Video) -> None:
        for name, value in asdict(self).items():
            setattr(video, name, value)


def swap_standby_file(video: Video) -> None:
    """Exchange the video's file with its standby file, if it has one."""
    if video.standby_file is not None:
        standby_file = VideoFile(**video.standby_file)
        video.standby_file = asdict(VideoFile.from_video(video))
        standby_file.apply_to_video(video)


def discard_standby_file(context: AppContext, uow: UnitOfWork, video: Video) -> None:
    if video.standby_file is not None:
        context.garbage_collector.discard_file(uow, VideoFile(**video.standby_file).storage_key)
        video.standby_file = None
