"""For scripts/test: `ports` finds two free ports, and `prepare` creates the bucket and the container."""

import os
import socket
import sys
import time
from urllib.parse import urlsplit

NAME = "erplake-test"
START_SECONDS = 90


def ports() -> None:
    # Both are held at once, so that they differ.
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        print(first.getsockname()[1], second.getsockname()[1])


def wait_for(url: str) -> None:
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        try:
            socket.create_connection(("127.0.0.1", urlsplit(url).port or 80), timeout=1).close()
            return
        except OSError:
            time.sleep(0.05)
    sys.exit(f"Nothing listens at {url} after {START_SECONDS} s.")


def prepare() -> None:
    # Imported here, so that they load while the servers start.
    import boto3  # type: ignore[import-untyped]
    from azure.storage.blob import ContainerClient

    aws, azure = os.environ["AWS_ENDPOINT_URL"], os.environ["AZURE_STORAGE_ENDPOINT"]
    wait_for(aws)
    boto3.client("s3", endpoint_url=aws).create_bucket(Bucket=NAME)
    wait_for(azure)
    ContainerClient(azure, NAME, os.environ["AZURE_STORAGE_ACCOUNT_KEY"]).create_container()


if __name__ == "__main__":
    {"ports": ports, "prepare": prepare}[sys.argv[1]]()
