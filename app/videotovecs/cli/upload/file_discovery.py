"""Expands the arguments of `add` (files, directories and s3:// URLs) to a list of files."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from videotovecs.exceptions import SetupError, summarize_exception

_EXTENSIONS = """
    264 265 3g2 3gp asf avi dav divx dv f4v flv gxf h264 h265 hevc ivf m1v m2t m2ts m2v m4v mkv mod
    mov mp4 mpe mpeg mpg mts mxf nut ogm ogv qt rm rmvb tod ts vob webm wmv wtv y4m
"""
VIDEO_SUFFIXES = {f".{extension}" for extension in _EXTENSIONS.split()}
_SYSTEM_NAMES = frozenset(
    line.casefold()
    for line in (Path(__file__).parents[2] / "dashboard/static/system_names.txt")
    .read_text()
    .splitlines()
)
"""What operating systems and NAS servers leave in a directory. The dashboard skips them too."""


@dataclass(frozen=True)
class InputFile:
    location: str
    """An absolute path, or an s3:// URL."""
    size_bytes: int

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(self.location)

    @property
    def url(self) -> str:
        return self.location if _is_s3_url(self.location) else Path(self.location).as_uri()


@dataclass
class DiscoveryResult:
    files: dict[str, InputFile] = field(default_factory=dict)
    """By location, so that overlapping arguments yield each file once."""
    skipped_paths: list[str] = field(default_factory=list)

    def add_file(self, location: str, size_bytes: int) -> None:
        self.files[location] = InputFile(location, size_bytes)


def discover_files(
    arguments: Sequence[str], *, in_place: bool, exclude_patterns: Sequence[str] = ()
) -> DiscoveryResult:
    """Include each file argument, and the files under a directory that have a video suffix."""
    result = DiscoveryResult()
    for argument in arguments:
        path = Path(os.path.abspath(argument))  # noqa: PTH100  A symbolic link keeps its name.
        if _is_s3_url(argument):
            if not in_place:
                raise SetupError(f"{argument} can only be indexed where it is. Add --in-place.")
            _discover_s3_objects(argument, exclude_patterns, result)
        elif path.is_dir():
            for entry in _walk_directory(path, path, exclude_patterns):
                if _is_video_filename(entry.name) and entry.is_file():
                    result.add_file(str(entry), entry.stat().st_size)
                else:
                    result.skipped_paths.append(str(entry))
        elif path.is_file():
            result.add_file(str(path), path.stat().st_size)
        else:
            raise SetupError(f"There is no file or directory {argument}.")
    return result


def _is_excluded(root: str, relative_path: PurePosixPath, patterns: Sequence[str]) -> bool:
    """Whether the last component is a system entry, or the end of the path matches a pattern.

    A wildcard spans several components only below `root`.
    """
    parts = relative_path.parts
    suffixes = ["/".join(parts[start:]) for start in range(len(parts))]
    return relative_path.name.casefold() in _SYSTEM_NAMES or any(
        (root / relative_path).match(pattern)
        or any(fnmatchcase(suffix, pattern.rstrip("/")) for suffix in suffixes)
        for pattern in patterns
        if PurePosixPath(pattern).parts
    )


def _walk_directory(root: Path, directory: Path, patterns: Sequence[str]) -> Iterator[Path]:
    """Yield entries recursively. A hidden, symlinked or unreadable directory is yielded itself."""
    for entry in sorted(directory.iterdir()):
        if _is_excluded(str(root), PurePosixPath(entry.relative_to(root)), patterns):
            continue
        is_skipped = entry.name.startswith(".") or not os.access(entry, os.R_OK | os.X_OK)
        if is_skipped or entry.is_symlink() or not entry.is_dir():
            yield entry
        else:
            yield from _walk_directory(root, entry, patterns)


def _discover_s3_objects(url: str, patterns: Sequence[str], result: DiscoveryResult) -> None:
    from videotovecs.storage import s3  # Slow to import, and rarely needed.
    from videotovecs.storage.object_store import Blob, StorageError

    bucket_name, _, prefix = url.removeprefix("s3://").partition("/")
    try:
        objects = list(s3.list_objects(bucket_name, prefix))
        if prefix and not objects:
            blob = Blob(s3.open_store(f"s3://{bucket_name}"), prefix)
            result.add_file(url, blob.stat().size_bytes)
    except (StorageError, FileNotFoundError, ValueError) as error:
        raise SetupError(
            f"Cannot list {url} ({summarize_exception(error)}). Check it, and AWS_*."
        ) from None
    for key, size_bytes in objects:
        location = f"s3://{bucket_name}/{key}"
        relative_path = PurePosixPath(key.removeprefix(prefix).lstrip("/"))
        if any(
            _is_excluded(url, path, patterns)
            for path in (relative_path, *relative_path.parents[:-1])
        ):
            continue
        is_hidden = any(part.startswith(".") for part in relative_path.parts)
        if _is_video_filename(relative_path.name) and not is_hidden:
            result.add_file(location, size_bytes)
        else:
            result.skipped_paths.append(location)


def _is_video_filename(name: str) -> bool:
    return not name.startswith(".") and Path(name).suffix.lower() in VIDEO_SUFFIXES


def _is_s3_url(location: str) -> bool:
    return location.startswith("s3://")
