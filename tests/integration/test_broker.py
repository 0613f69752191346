"""Connections to a real Valkey server with TLS."""

import socket
import subprocess
from contextlib import closing, suppress

import pytest

from tests.support.polling import wait_until
from tests.support.processes import find_free_port
from videotovecs.services.jobs.broker import BROKER_ERRORS, Broker
from videotovecs.settings import Settings
from videotovecs.standalone.binaries import find_binary


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """Self-signed, and valid only for the name `localhost`."""
    path = tmp_path_factory.mktemp("tls") / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
    command += " -addext subjectAltName=DNS:localhost -keyout key.pem -out certificate.pem"
    subprocess.run(command.split(), cwd=path.parent, check=True, capture_output=True)
    return path


@pytest.fixture(scope="module")
def port(certificate):
    port = find_free_port()
    executable = find_binary(Settings(), "valkey-server", "redis-server")
    options = f"--port 0 --bind 127.0.0.1 --tls-port {port} --tls-auth-clients no"
    options += " --tls-cert-file certificate.pem --tls-key-file key.pem"

    def accepts_connections():
        assert process.poll() is None
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen([executable, *options.split()], cwd=certificate.parent) as process:
        try:
            wait_until(accepts_connections)
            yield port
        finally:
            process.kill()


def ping_as_worker(broker):
    with broker.celery.connection_for_read(transport_options={"max_retries": 0}) as connection:
        assert connection.default_channel.client.ping()


@pytest.mark.parametrize("ping", [Broker.check_connection, ping_as_worker])
@pytest.mark.parametrize(
    "url",
    [
        "rediss://localhost:{port}/0",
        "rediss://localhost:{port}/0?ssl_check_hostname=true",
        "rediss://127.0.0.1:{port}/0?ssl_ca_certs={certificate}",
    ],
)
def test_an_untrusted_certificate_or_a_wrong_host_is_rejected(url, ping, port, certificate):
    with (
        closing(Broker(url.format(port=port, certificate=certificate))) as broker,
        pytest.raises(BROKER_ERRORS, match="CERTIFICATE_VERIFY_FAILED"),
    ):
        ping(broker)


@pytest.mark.parametrize("query", ["ssl_ca_certs={certificate}", "ssl_cert_reqs=none"])
def test_the_url_can_name_a_ca_or_disable_verification(query, port, certificate):
    url = f"rediss://localhost:{port}/0?{query.format(certificate=certificate)}"
    with closing(Broker(url)) as broker:
        assert broker.notify_workers("ingest")
        ping_as_worker(broker)


@pytest.mark.parametrize("name", ["BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL"])
def test_celery_variables_do_not_override_the_url(name, port, certificate, tmp_path, monkeypatch):
    monkeypatch.setenv(f"CELERY_{name}", f"redis+socket://{tmp_path}/missing")
    url = f"rediss://localhost:{port}/0?ssl_ca_certs={certificate}"
    with closing(Broker(url)) as broker:
        assert broker.notify_workers("ingest")
        ping_as_worker(broker)
