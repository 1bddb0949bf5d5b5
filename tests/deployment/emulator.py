"""A ministack of our own on a loopback port, which enforces IAM and runs the functions' binaries.

It speaks TLS, since the bucket's policy refuses anything else.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

import boto3  # type: ignore[import-untyped]
from botocore.config import Config  # type: ignore[import-untyped]
from template import FUNCTIONS

T = TypeVar("T")
CODE_BUCKET = "code"
INHERITED = ("PATH", "LANG", "LD_LIBRARY_PATH")


def eventually(what: str, probe: Callable[[], T | None], seconds: float = 60) -> T:
    """Polls until `probe` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        time.sleep(0.1)
    return found


class Emulator:
    def __init__(self, port: int, scratch: Path) -> None:
        self.url = f"https://127.0.0.1:{port}"
        self.scratch = scratch
        self.log = scratch / "ministack.log"
        self.clients: dict[str, Any] = {}

    def client(self, service: str) -> Any:
        if service not in self.clients:
            # A retry would invoke a function twice.
            config = Config(retries={"total_max_attempts": 1}, read_timeout=900)
            self.clients[service] = boto3.Session().client(service, endpoint_url=self.url, config=config)
        return self.clients[service]

    def upload(self, binaries: dict[str, Path]) -> None:
        """Packs each function's binary as the code for all later stacks."""
        self.client("s3").create_bucket(Bucket=CODE_BUCKET)
        stripped, archive = self.scratch / "bootstrap", self.scratch / "code.zip"
        for function in FUNCTIONS:
            subprocess.run(["strip", "-o", stripped, binaries[function]], check=True)
            with zipfile.ZipFile(archive, "w") as packed:
                packed.write(stripped, "bootstrap")
            self.client("s3").put_object(Bucket=CODE_BUCKET, Key=f"{function}.zip", Body=archive.read_bytes())


def environment(url: str, scratch: Path) -> dict[str, str]:
    """Leaves no client a way to the user's accounts, a proxy or a metadata address."""
    return {name: os.environ[name] for name in INHERITED if name in os.environ} | {
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "testtest",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": url,
        "AWS_CA_BUNDLE": str(scratch / "certificate.pem"),
        "SSL_CERT_FILE": str(scratch / "certificate.pem"),
        "AWS_METADATA_ENDPOINT": url,
        "AWS_EC2_METADATA_DISABLED": "true",
        "SAM_CLI_TELEMETRY": "0",
    }


def certify(scratch: Path) -> None:
    """Signs a certificate for the loopback address with its own key. rustls refuses one that claims to be a CA."""
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=emulator -keyout key.pem -out certificate.pem"
    )
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"]
    subprocess.run(command.split() + extensions, cwd=scratch, check=True, capture_output=True)


@contextmanager
def running(binaries: dict[str, Path]) -> Iterator[Emulator]:
    """Starts the emulator with a binary for each function. Meanwhile this process's environment points only at it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="erplake-deployment-") as folder:
        emulator = Emulator(port, Path(folder))
        certify(emulator.scratch)
        # ministack would otherwise listen on every interface and further ports, and tidy up in the user's Docker.
        settings = {
            "AUTH": "true",
            "USE_SSL": "1",
            "MINISTACK_SSL_CERT": f"{folder}/certificate.pem",
            "MINISTACK_SSL_KEY": f"{folder}/key.pem",
            "BIND_HOST": "127.0.0.1",
            "MINISTACK_HOST": "127.0.0.1",
            "GATEWAY_PORT": str(port),
            "SFTP_ENABLED": "0",
            "IOT_MTLS_ENABLED": "0",
            "DOCKER_HOST": f"unix://{folder}/no-docker",
        }
        with mock.patch.dict(os.environ, environment(emulator.url, emulator.scratch), clear=True):
            with emulator.log.open("w") as log:
                server = subprocess.Popen(
                    [Path(sys.executable).with_name("ministack")], env=os.environ | settings, stdout=log, stderr=log
                )
            try:
                eventually("the emulator to listen", lambda: listens(server, port, emulator.log), 90)
                emulator.upload(binaries)
                yield emulator
            finally:
                # A gentler end would wait for open connections. The functions end when they lose theirs.
                server.kill()
                server.wait()


def listens(server: subprocess.Popen[bytes], port: int, log: Path) -> bool:
    if server.poll() is not None:
        raise RuntimeError(f"The emulator has ended:\n{log.read_text()}")
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
