"""Runs a function's binary as Lambda would, behind a proxy that counts and delays its requests."""

import json
import os
import queue
import subprocess
import threading
import time
from collections import Counter
from dataclasses import dataclass
from http.client import HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit


@dataclass
class Run:
    seconds: float
    reply: Any
    # Requests by kind, and the bytes "read" and "written" in S3 and of the "log".
    counts: Counter[str]


class Probe(ThreadingHTTPServer):
    """Is Lambda's runtime API, and the way to the emulator, on one loopback port."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, emulator_url: str, settings: dict[str, str]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.emulator = urlsplit(emulator_url).netloc
        self.delay = 0.0
        self.counts: Counter[str] = Counter()
        self.lock = threading.Lock()
        self.events: queue.Queue[Any] = queue.Queue()
        self.replies: queue.Queue[tuple[float, Any]] = queue.Queue()
        address = f"127.0.0.1:{self.server_port}"
        # Without the emulator's certificate, so that a function loads the system's, as it does on Lambda.
        self.environment = {name: value for name, value in os.environ.items() if name != "SSL_CERT_FILE"} | settings
        self.environment |= {"AWS_ENDPOINT_URL": f"http://{address}", "AWS_LAMBDA_RUNTIME_API": address}
        self.environment |= {"AWS_LAMBDA_FUNCTION_NAME": "probe", "AWS_LAMBDA_FUNCTION_VERSION": "1"}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def run(self, binary: Path, event: Any, megabytes: int) -> Run:
        """Starts a new process, and times it up to its first reply."""
        self.counts = Counter()
        self.events.put(event)
        environment = self.environment | {"AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(megabytes)}
        start = time.perf_counter()
        with subprocess.Popen([binary], env=environment, stdout=subprocess.PIPE) as process:
            try:
                end, reply = self.replies.get(timeout=900)
            finally:
                process.kill()
            self.counts["log"] = len(process.communicate()[0])
        if "errorMessage" in reply:
            raise RuntimeError(reply)
        return Run(end - start, reply, self.counts)


class Handler(BaseHTTPRequestHandler):
    server: Probe
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path.endswith("/runtime/invocation/next"):
            self.next_event()
        elif "/runtime/invocation/" in self.path:
            self.server.replies.put((time.perf_counter(), json.loads(body)))
            self.close_connection = True
            self.rfile.read()
        else:
            self.forward(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def next_event(self) -> None:
        deadline = str(int(time.time() * 1000) + 900_000)
        headers = [("lambda-runtime-aws-request-id", "probe"), ("lambda-runtime-deadline-ms", deadline)]
        body = json.dumps(self.server.events.get()).encode()
        self.answer(200, [*headers, ("content-length", str(len(body)))], body)

    def forward(self, body: bytes) -> None:
        time.sleep(self.server.delay)
        if not hasattr(self, "onward"):
            self.onward = HTTPSConnection(self.server.emulator)
        self.onward.request(self.command, self.path, body, dict(self.headers))
        reply = self.onward.getresponse()
        content = reply.read()
        service = self.headers.get("x-amz-target", "").split(".")[0]
        with self.server.lock:
            self.server.counts[service or ("LIST" if "list-type=" in self.path else self.command)] += 1
            if not service:
                self.server.counts.update(read=len(content), written=len(body))
                self.server.counts["exports"] += len(content) if "/exports/" in self.path else 0
        headers = [(name, value) for name, value in reply.getheaders() if name.lower() != "transfer-encoding"]
        if reply.getheader("content-length") is None:
            headers.append(("content-length", str(len(content))))
        self.answer(reply.status, headers, content)

    def answer(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None:
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
