"""The real API, decoder and job runners in this process, with fake models."""

import io
import logging
import threading
import time
from contextlib import ExitStack, closing, contextmanager

import uvicorn

from tests.support.fake_models import FakeExtractor, install_fake_encoders
from tests.support.in_process_worker import start_indexing_worker, start_learning_worker
from tests.support.polling import wait_until
from tests.support.service_harness import ServiceHarness
from videotovecs.db.states import QueueName
from videotovecs.services.context import AppContext

_STARTUP_POLL_INTERVAL_S = 0.005
_SHUTDOWN_TIMEOUT_S = 1
"""After it, long polls that are still open are cancelled."""


class InProcessService(ServiceHarness):
    """Attaches to the migrated library of `settings`. Any number of processes may do so at once.

    `workers` is True for all queues, False for none, or a list of queue names.
    """

    def __init__(
        self, settings, api=True, workers=True, slot_count=2, load_extractor=FakeExtractor
    ):
        super().__init__(settings.data_dir, next(iter(settings.api_keys), None))
        self.settings = settings
        self._has_api, self._slot_count, self._load_extractor = api, slot_count, load_extractor
        self._initial_queues = tuple(QueueName) if workers is True else tuple(workers or ())
        self._workers, self._log, self._inference_gate = [], io.StringIO(), _Gate()

    def __enter__(self):
        with ExitStack() as stack:
            stack.enter_context(_capture_log(self._log))
            self.context = stack.enter_context(closing(AppContext(self.settings)))
            install_fake_encoders(self.context)
            if self._has_api:
                stack.enter_context(_run_api_server(self.context, self.port))
            stack.callback(self.api.close_connections)
            stack.callback(self.stop_workers)
            self.start_workers(self._initial_queues)
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._exit_stack.close()

    def start_workers(self, queues=tuple(QueueName)):
        if indexing_queues := [QueueName(name) for name in queues if name != QueueName.LEARNING]:
            self._workers.append(
                start_indexing_worker(
                    self.context, indexing_queues, self._slot_count, self._load_gated_extractor
                )
            )
        if QueueName.LEARNING in queues:
            self._workers.append(start_learning_worker(self.context))

    def stop_workers(self):
        """Interrupt and requeue the running jobs."""
        with ExitStack() as stack:
            while self._workers:
                stack.callback(self._workers.pop().stop)

    def pause_worker(self, queue):
        (worker,) = (worker for worker in self._workers if queue in worker.info.queues)
        return worker.pause()

    def block_inference(self):
        """Return a context manager in which jobs start and decode, but get no features.

        It yields a function that returns once a keyframe has reached the extractor.
        """
        return self._inference_gate.close()

    def get_settings(self):
        return self.settings

    def read_log(self):
        """Return the warnings and errors that this process logged while the service ran."""
        return self._log.getvalue()

    def run_cli(self, *arguments, **settings):
        """Commands that open the library directly, such as `backup`, get its location too."""
        location_fields = {"data_dir", "database_url", "broker_url", "storage_url"}
        locations = self.settings.model_dump(include=location_fields, exclude_none=True)
        return super().run_cli(*arguments, **locations | settings)

    def _load_gated_extractor(self, profile):
        return _GatedExtractor(self._load_extractor(profile), self._inference_gate)


class _Gate:
    def __init__(self):
        self._is_open, self._has_waiter = threading.Event(), threading.Event()
        self._is_open.set()

    def wait(self):
        if not self._is_open.is_set():
            self._has_waiter.set()
            self._is_open.wait()

    @contextmanager
    def close(self):
        self._has_waiter.clear()
        self._is_open.clear()
        try:
            yield lambda: wait_until(self._has_waiter.is_set)
        finally:
            self._is_open.set()


class _GatedExtractor:
    def __init__(self, extractor, gate):
        self._extractor, self._gate = extractor, gate
        self.run_self_test = extractor.run_self_test

    def extract(self, images):
        self._gate.wait()
        return self._extractor.extract(images)


@contextmanager
def _capture_log(stream):
    handler = logging.StreamHandler(stream)
    logging.getLogger().addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)


@contextmanager
def _run_api_server(context, port):
    # Slow to import, and a process with only workers needs neither.
    from videotovecs.api.app import create_app
    from videotovecs.dashboard.app import install_dashboard

    app = create_app(context)
    install_dashboard(app)
    config = uvicorn.Config(
        app,
        port=port,
        log_config=None,
        access_log=False,
        ws="none",
        timeout_keep_alive=75,  # Longer than the client's, so the client closes first.
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_S,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, name="api", daemon=True)
    thread.start()
    try:
        while not server.started:
            assert thread.is_alive(), f"The API server did not start on port {port}."
            time.sleep(_STARTUP_POLL_INTERVAL_S)
        yield
    finally:
        server.should_exit = True
        thread.join()
