"""Downloads the HANA test server's pre-encoded tables to snappy Parquet, with erplake and with pyhdb-rs and pyarrow."""

import argparse
import importlib
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

# Loaded by name, so that checking the types needs neither them nor Python 3.12.
pa = importlib.import_module("pyarrow")
pc = importlib.import_module("pyarrow.compute")
pq = importlib.import_module("pyarrow.parquet")

Environment = dict[str, str]


@dataclass
class Result:
    cpu_seconds: float
    wall_seconds: float
    peak_mib: int
    file_mib: int
    content: list[object]


@contextmanager
def server(binary: Path, table: str, rows: int, data_format: int = 8, delay_ms: int = 0) -> Iterator[Environment]:
    flags = [f"--{table.lower()}", str(rows), "--data-format", str(data_format), "--delay-ms", str(delay_ms)]
    with subprocess.Popen([binary, *flags], stdout=subprocess.PIPE, text=True) as process:
        try:
            environment = {name: value for name, value in os.environ.items() if not name.startswith("SAP_HANA_")}
            for line in process.stdout or []:
                name, value = shlex.split(line)[1].split("=", 1)
                environment[name] = value
                if name == "SAP_HANA_PASSWORD":
                    break
            else:
                sys.exit("the test server did not start")
            yield environment
        finally:
            process.terminate()


def content(folder: Path) -> list[object]:
    """The row count, then for each column its count of values and a sum over them."""
    sums: list[int] = []
    for path in folder.iterdir():
        for batch in pq.ParquetFile(path).iter_batches():
            row = [batch.num_rows]
            for column in batch.columns:
                if pa.types.is_integer(column.type) or pa.types.is_decimal(column.type):
                    total = pc.sum(column)
                elif pa.types.is_temporal(column.type):
                    total = pc.sum(pc.day_of_year(column))
                else:
                    total = pc.sum(pc.binary_length(column))
                row += [len(column) - column.null_count, total.as_py() or 0]
            sums = [a + b for a, b in zip(sums, row)] if sums else row
    return list(sums)


def timed(command: list[str | Path], environment: Environment) -> tuple[Result, str]:
    """GNU time reads the peak: a direct child would inherit ours."""
    with tempfile.NamedTemporaryFile("r") as usage:
        command = ["/usr/bin/time", "-f", "%U %S %e %M", "-o", usage.name, *command]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"{done.stderr[-2000:]}\nit failed with status {done.returncode}")
        user, system, wall, peak = map(float, usage.read().split())
    return Result(user + system, wall, int(peak) >> 10, 0, []), done.stdout


def measure(command: Callable[[Path], list[str | Path]], environment: Environment, rows: int) -> tuple[Result, str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        result, output = timed(command(folder), environment)
        result.file_mib, result.content = sum(path.stat().st_size for path in folder.iterdir()) >> 20, content(folder)
    if result.content[:1] != [rows]:
        sys.exit(f"{result.content[:1]} rows were written, and {rows} expected")
    return result, output


def erplake(binary: Path, environment: Environment, table: str, rows: int, workers: int = 1, chunk: int = 0) -> Result:
    flags = ["-ts", "BENCH", "-t", table]
    flags += ["--workers", str(workers)] if workers else []
    flags += ["-lm", "records", "-ln", str(chunk)] if chunk else []
    return measure(lambda folder: [binary, "download", *flags, "-dd", folder], environment, rows)[0]


def peer(environment: Environment, table: str, rows: int) -> Result:
    result, output = measure(lambda folder: [sys.executable, __file__, "--peer", table, folder], environment, rows)
    result.cpu_seconds = float(output)
    return result


def be_the_peer(table: str, folder: str) -> None:
    """Prints its CPU seconds, without those of starting Python and of the imports."""
    pyhdb = importlib.import_module("pyhdb_rs")
    user, password, host, port = (os.environ[f"SAP_HANA_{name}"] for name in ["USER", "PASSWORD", "HOST", "PORT"])
    started = time.process_time()
    connection = pyhdb.connect(f"hdbsql://{user}:{password}@{host}:{port}")
    reader = pa.RecordBatchReader.from_stream(connection.execute_arrow(f'SELECT * FROM "BENCH"."{table}"'))
    with pq.ParquetWriter(Path(folder, "data.parquet"), reader.schema, compression="snappy") as writer:
        for batch in reader:
            writer.write_batch(batch)
    print(time.process_time() - started, flush=True)
    # pyhdb-rs aborts when a connection is dropped.
    os._exit(0)


def medians(runs: int, contenders: dict[str, Callable[[], Result]]) -> dict[str, Result]:
    """They take turns, so that a noisy minute falls on all. Memory is the highest peak."""
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(runs)]
    first = next(iter(rounds[0].values())).content
    if any(result.content != first for results in rounds for result in results.values()):
        sys.exit("the downloads differ")
    return {
        name: Result(
            statistics.median(results[name].cpu_seconds for results in rounds),
            statistics.median(results[name].wall_seconds for results in rounds),
            max(results[name].peak_mib for results in rounds),
            rounds[0][name].file_mib,
            first,
        )
        for name in contenders
    }


def speed(args: argparse.Namespace, table: str, rows: int) -> None:
    """pyhdb-rs cannot read the decimals of data format 8, which is what HANA sends. erplake reads both formats."""
    with server(args.server, table, rows) as new, server(args.server, table, rows, data_format=4) as old:
        contenders: dict[str, Callable[[], Result]] = {
            "pyhdb-rs, format 4": partial(peer, old, table, rows),
            "erplake, format 4": partial(erplake, args.erplake, old, table, rows),
            "erplake, format 8": partial(erplake, args.erplake, new, table, rows),
        }
        results = medians(args.runs, contenders)
    for name, it in results.items():
        ratio = results["pyhdb-rs, format 4"].cpu_seconds / it.cpu_seconds
        figures = f"{rows / it.cpu_seconds:9,.0f} rows per CPU s {ratio:5.2f}x {it.peak_mib:5} MiB"
        print(f"speed   {table:6} {rows:10,} rows  {name:20} {figures}, files {it.file_mib} MiB", flush=True)


def memory(args: argparse.Namespace, table: str, rows: int) -> None:
    for size in [rows, 10 * rows]:
        with server(args.server, table, size) as environment:
            for name, workers, chunk in [("1", 1, 0), ("default", 0, size // 4), ("8", 8, size // 8)]:
                it = erplake(args.erplake, environment, table, size, workers, chunk)
                print(f"memory  {table:6} {size:10,} rows  {name:>7} workers {it.peak_mib:5} MiB", flush=True)


def latency(args: argparse.Namespace, table: str, rows: int) -> None:
    """Waiting overlaps on any machine, but decoding only as far as there are cores. Small files wait most."""
    with server(args.server, table, rows, delay_ms=20) as environment:
        for chunk in [rows // 200, rows // 40, rows // 8]:
            run = partial(erplake, args.erplake, environment, table, rows, chunk=chunk)
            one, eight = medians(args.runs, {"1": partial(run, workers=1), "8": partial(run, workers=8)}).values()
            times = f"1 worker {one.wall_seconds:.1f} s, 8 workers {eight.wall_seconds:.1f} s"
            ratio = one.wall_seconds / eight.wall_seconds
            print(f"latency {table:6} {rows:10,} rows  {chunk:,} a file: {times}, {ratio:.1f}x", flush=True)


def lake(args: argparse.Namespace, table: str, rows: int) -> None:
    """The second snapshot also has to find its keys in the first."""
    rows *= 4
    with server(args.server, table, rows) as environment, tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "erplake.toml")
        config.write_text(f"lake = 'lake'\n[sources.b]\ntype = 'hana'\nschema = 'BENCH'\nentities.{table} = {{}}")
        for name in ["first", "second"]:
            it, output = timed([args.erplake, "sync", "--config", config], environment)
            if output.split()[-1] != str(rows):
                sys.exit(f"the table lacks rows:\n{output}")
            figures = f"{it.wall_seconds:.1f} s, {rows / it.cpu_seconds:,.0f} rows per CPU s, {it.peak_mib} MiB"
            print(f"lake    {table:6} {rows:10,} rows  {name:6} snapshot {figures}", flush=True)


def main() -> None:
    parts = {"speed": speed, "memory": memory, "latency": latency, "lake": lake}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--erplake", type=Path, default=Path("target/release/erplake"))
    parser.add_argument("--server", type=Path, default=Path("target/release/hana-test-server"))
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the narrow table; the wide one has a tenth")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peer", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        be_the_peer(*args.peer)
    for part in args.parts:
        parts[part](args, "NARROW", args.rows)
        if part != "latency":
            parts[part](args, "WIDE", args.rows // 10)


if __name__ == "__main__":
    main()
