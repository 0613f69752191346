"""Publishes wake-up messages through Celery. Job state is in the `jobs` table, not in a message."""

import logging
import os
import ssl
from typing import Self

from celery import Celery
from kombu import Connection
from kombu.exceptions import KombuError
from redis import RedisError

from videotovecs.exceptions import SetupError
from videotovecs.settings import Settings

logger = logging.getLogger(__name__)

TASK_NAME = "videotovecs.work"
BROKER_ERRORS = (KombuError, RedisError, OSError)
_PUBLISH_TIMEOUT_S = 1
"""A request waits for it, and a lost message only delays a job by a second."""


class Broker:
    def __init__(self, url: str) -> None:
        # Celery prefers CELERY_BROKER_URL and similar variables to any configuration in code.
        for name in [name for name in os.environ if name.startswith("CELERY_")]:
            del os.environ[name]
        self.celery = Celery("videotovecs", broker=url, set_as_current=False)
        self.celery.conf.update(
            task_ignore_result=True,
            task_acks_late=True,  # A busy worker then leaves the next message to an idle one.
            # Wake-up messages need no redelivery, and the consumer stops after a failed ack.
            broker_transport_options={"ack_emulation": False},
            task_publish_retry=False,
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            worker_cancel_long_running_tasks_on_connection_loss=False,
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
        )
        if url.lower().startswith("rediss://"):
            # Kombu's default verifies nothing. The URL's `ssl_*` parameters replace this.
            self.celery.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        if settings.broker_url is None:
            raise SetupError(
                "VIDEOTOVECS_BROKER_URL is not set. Set it, or use `videotovecs serve`, "
                "which starts its own servers."
            )
        return cls(settings.broker_url)

    def notify_workers(self, queue: str) -> bool:
        """Return whether the broker accepted the message. Idle workers resend a lost one."""
        try:
            with self._connect() as connection:
                self.celery.send_task(
                    TASK_NAME, (str(queue),), queue=str(queue), connection=connection
                )
        except BROKER_ERRORS as error:
            logger.warning("The broker did not respond, so jobs wait for it: %s", error)
            return False
        return True

    def check_connection(self) -> None:
        with self._connect() as connection:
            connection.default_channel.client.ping()

    def close(self) -> None:
        self.celery.close()

    def _connect(self) -> Connection:
        timeouts = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), _PUBLISH_TIMEOUT_S)
        return self.celery.connection_for_write(transport_options={"max_retries": 0, **timeouts})
