"""The identity of a worker process."""

import secrets
import socket
import threading
from dataclasses import dataclass, field

from videotovecs.db.states import QueueName


@dataclass(frozen=True)
class WorkerInfo:
    queues: tuple[QueueName, ...]
    device: str
    slot_count: int
    """The number of jobs that it runs concurrently."""
    id: str = field(default_factory=lambda: f"{socket.gethostname()}-{secrets.token_hex(3)}")
    stop_event: threading.Event = field(default_factory=threading.Event)
