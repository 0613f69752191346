"""Decoding in a child process, so that a crash or a hang affects one video and not the models."""

import hashlib
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import BinaryIO

from videotovecs_worker.video.exceptions import InvalidVideoError
from videotovecs_worker.video.messages import Keyframe, ScanProgress, ScanSummary, VideoLimits

_CONTEXT = multiprocessing.get_context("forkserver")
# NumPy imports `ma` on first use, which would be once for every video.
_CONTEXT.set_forkserver_preload([__name__, "videotovecs_worker.video.scan", "numpy.ma"])
_PROCESS_LOCK = threading.Lock()
"""Starting a child also reaps finished ones, which is not thread-safe."""
_HASH_CHUNK_BYTES = 8 * 1024**2
_JOIN_TIMEOUT_S = 1


@dataclass(frozen=True)
class FileDigest:
    sha256: str


DecoderMessage = ScanProgress | Keyframe | FileDigest | ScanSummary


class DecoderCrashError(Exception):
    """The decoder process exited, or timed out."""


def decode_video(
    path: Path, limits: VideoLimits, thread_count: int, *, compute_digest: bool, timeout_s: float
) -> Generator[DecoderMessage, None, None]:
    """Yield the messages of `scan_video`. The child blocks while they are not read."""
    reader, writer = _CONTEXT.Pipe(duplex=False)
    arguments = (writer, path, limits, thread_count, compute_digest)
    child = _CONTEXT.Process(target=_run_child, args=arguments)
    with reader:
        with _PROCESS_LOCK, writer:
            child.start()
        try:
            while True:
                if not reader.poll(timeout_s):
                    raise DecoderCrashError(f"The decoder made no progress for {timeout_s:.0f} s")
                try:
                    message = reader.recv()
                except (EOFError, OSError):
                    raise DecoderCrashError("The decoder crashed") from None
                if isinstance(message, Exception):
                    raise message
                yield message
                if isinstance(message, ScanSummary):
                    return
        finally:
            child.kill()
            with _PROCESS_LOCK:
                child.join(_JOIN_TIMEOUT_S)


def start_fork_server() -> None:
    """Import the decoder now, and not while the first video waits."""
    child = _CONTEXT.Process(target=time.sleep, args=(0,))
    with _PROCESS_LOCK:
        child.start()
        child.join()


def _run_child(
    writer: Connection, path: Path, limits: VideoLimits, thread_count: int, compute_digest: bool
) -> None:
    from videotovecs_worker.video.scan import scan_video  # The parent never loads the decoder.

    # A signal to the whole process group must not count as a crash on this video.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        with path.open("rb") as file:
            for message in scan_video(file, limits, thread_count):
                if compute_digest and isinstance(message, ScanSummary):
                    for hash_message in _hash_file(file):
                        writer.send(hash_message)
                writer.send(message)
    except BrokenPipeError:
        pass
    except (InvalidVideoError, OSError) as error:
        writer.send(error)


def _hash_file(file: BinaryIO) -> Iterator[ScanProgress | FileDigest]:
    file.seek(0)
    digest = hashlib.sha256()
    while chunk := file.read(_HASH_CHUNK_BYTES):
        digest.update(chunk)
        yield ScanProgress(1.0)
    yield FileDigest(digest.hexdigest())


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
