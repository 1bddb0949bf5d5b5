"""Measures the functions' zips on an emulator of AWS: size, start, requests and bytes, and the cost that follows."""

import argparse
import json
import statistics
import sys
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

from probe import Probe, Run
from workloads import BusinessCentral, steps

sys.path.append(str(Path(__file__).parents[1] / "deployment"))

import emulator
from stack import Stack
from template import FUNCTIONS

MEGABYTES = {"check-for-delta": 512, "export-finished": 256, "extract-worker": 1769, "consolidate": 3008}
STARTS, CHANGES, TABLES, RUNS_A_MONTH = 21, 20, 100, 4 * 24 * 30
REQUEST_SECONDS, BYTES_A_SECOND = 0.02, 78e6
# Dollars, by the list prices of us-east-1, without free tiers. A message takes three requests to SQS.
GB_SECOND, INVOCATION, METRIC, ALARM, DASHBOARD, STORED_GB, LOGGED_GB = 1.66667e-5, 2e-7, 0.30, 0.10, 3.0, 0.023, 0.50
REQUESTS = {"GET": 4e-7, "HEAD": 4e-7, "PUT": 5e-6, "LIST": 5e-6, "POST": 5e-6, "AmazonSQS": 1.5e-6, "AWSGlue": 1e-6}
AZURE_EGRESS_GB = 0.087


class Bench:
    def __init__(self, aws: emulator.Emulator, binaries: dict[str, Path]) -> None:
        self.stack, self.binaries = Stack(aws, "bench", StorageEvents="false", Schedule="rate(1 day)"), binaries
        # No function polls this queue, so only the probe's requests are counted.
        queue = self.stack.sqs.create_queue(QueueName="probe.fifo", Attributes={"FifoQueue": "true"})["QueueUrl"]
        settings = {"ERPLAKE_CONFIG": self.stack.outputs["ConfigUrl"], "ERPLAKE_CONSOLIDATE_QUEUE": queue}
        self.probe = Probe(aws.url, settings)

    def run(self, function: str, event: object, delay: float = 0) -> Run:
        self.probe.delay = delay
        return self.probe.run(self.binaries[function], event, MEGABYTES[function])

    def configure(self, source: str, *settings: str) -> None:
        section = [f"[sources.{source}]", 'type = "bc2adls"', f'location = "exports/{source}"', *settings]
        self.stack.put("erplake.toml", "\n".join(['lake = "lake"', 'glue_database = "bench"', *section]))

    def idle_source(self, entities: int) -> None:
        """Each entity has a table, and one file that is in it."""
        source, names = f"idle{entities}", [f"Table-{number}" for number in range(entities)]
        columns = {"timestamp-0": "Int64", "SystemCreatedAt-2000000001": "DateTime", "systemId-2000000000": "Guid"}
        attributes = [{"name": name, "dataFormat": kind} for name, kind in columns.items()]
        files = {"deltas.manifest.cdm.json": json.dumps({"entities": [{"entityName": name} for name in names]})}
        for name in names:
            files[f"{name}.cdm.json"] = json.dumps({"definitions": [{"hasAttributes": attributes}]})
            files[f"deltas/{name}/1.csv"] = ",".join(columns) + '\r\n1,2025-01-01T00:00:00Z,"a"\r\n'
        for path, text in files.items():
            self.stack.put(f"exports/{source}/{path}", text)
        self.configure(source)
        self.stack.invoke("check-for-delta", {})
        self.stack.settle(1800)
        if self.run("check-for-delta", {}).reply["queued"]:
            raise RuntimeError("The source is not idle")

    def changes(self, rows: int) -> list[Run]:
        """A first load, and then runs that each change 1% of the rows, all over the table."""
        self.configure("ledger", "delete_deltas = true", 'delete_after = "0s"')
        work, runs = BusinessCentral(1), []
        task = {"task": "consolidate", "source": "ledger", "entity": work.entity, "table": "glentry_17"}
        event = {
            "Records": [{"eventSource": "aws:sqs", "messageId": "1", "receiptHandle": "1", "body": json.dumps(task)}]
        }
        for step, (_, changes) in enumerate(steps(rows, 1, [("", rows // 100, 1.0)] * CHANGES)):
            with tempfile.TemporaryDirectory() as folder:
                work.write(changes, Path(folder), step)
                for file in filter(Path.is_file, Path(folder).rglob("*")):
                    self.stack.put(f"exports/ledger/{file.relative_to(folder)}", file.read_bytes())
            runs.append(self.run("consolidate", event, REQUEST_SECONDS))
            if runs[-1].reply["batchItemFailures"] or self.stack.keys("exports/ledger/deltas/"):
                raise RuntimeError("A change was not applied")
        return runs[1:]


def mean(runs: list[Run]) -> tuple[float, dict[str, float]]:
    total = sum((run.counts for run in runs), Counter[str]())
    return statistics.mean(run.seconds for run in runs), {name: total[name] / len(runs) for name in sorted(total)}


def show(label: str, runs: list[Run]) -> None:
    seconds, counts = mean(runs)
    print(f"{label}: {seconds:.2f} s;", ", ".join(f"{name} {count:,.1f}" for name, count in counts.items()))


def monthly(function: str, runs: list[Run], times: int) -> dict[str, float]:
    seconds, counts = mean(runs)
    seconds += (counts["read"] + counts.get("written", 0)) / BYTES_A_SECOND
    costs = {
        "Lambda": seconds * MEGABYTES[function] / 1024 * GB_SECOND + INVOCATION,
        "requests": sum(price * counts.get(kind, 0) for kind, price in REQUESTS.items()),
        "logs": counts["log"] / 1e9 * LOGGED_GB,
        "files kept for 7 days": counts.get("written", 0) / 1e9 * STORED_GB * 7 / 30,
        "transfer, if the source is in Azure": counts.get("exports", 0) / 1e9 * AZURE_EGRESS_GB,
    }
    return {name: round(cost * times, 2) for name, cost in costs.items()}


def measure(bench: Bench, rows: int) -> None:
    bench.idle_source(1)
    starts = {
        "export-finished, no request": ("export-finished", {"requestContext": {"http": {"method": "POST"}}}),
        "export-finished, configuration read": ("export-finished", {"Event": "s3:TestEvent"}),
        "check-for-delta, idle": ("check-for-delta", {}),
        "consolidate, idle": ("consolidate", {"entity": "Table-0"}),
    }
    for label, (function, event) in starts.items():
        runs = [bench.run(function, event) for _ in range(STARTS)]
        requests = sum(runs[0].counts[kind] for kind in REQUESTS)
        print(f"start of {label}: {statistics.median(run.seconds for run in runs) * 1000:.0f} ms, {requests} requests")
    checks = {}
    for entities in (TABLES, 500):
        bench.idle_source(entities)
        checks[entities] = [bench.run("check-for-delta", {}, REQUEST_SECONDS) for _ in range(5)]
        show(f"idle check of {entities} entities", checks[entities])
    revisits = [bench.run("consolidate", {"entity": f"Table-{number}"}, REQUEST_SECONDS) for number in range(5)]
    show("idle consolidation", revisits)
    changes = bench.changes(rows)
    show(f"1% of {rows:,} rows", changes)

    print(
        f"a month of {TABLES} tables, in dollars: metrics {6 * METRIC:.2f}, alarms and dashboard {6 * ALARM + DASHBOARD:.2f}"
    )
    print("  checks", monthly("check-for-delta", checks[TABLES], RUNS_A_MONTH))
    print("  daily look at each idle table", monthly("consolidate", revisits, TABLES * 30))
    print("  1% of each table at each check", monthly("consolidate", changes, TABLES * RUNS_A_MONTH))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zips", type=Path, help="the folder with NAME/bootstrap.zip for each function")
    parser.add_argument("--rows", type=int, default=1_000_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        binaries = {}
        for name in FUNCTIONS:
            archive = args.zips / name / "bootstrap.zip"
            binaries[name] = Path(zipfile.ZipFile(archive).extract("bootstrap", Path(folder, name)))
            binaries[name].chmod(0o755)
            print(f"{name}: {archive.stat().st_size / 1e6:.1f} MB, {binaries[name].stat().st_size / 1e6:.1f} unpacked")
        with emulator.running(binaries) as aws:
            measure(Bench(aws, binaries), args.rows)


if __name__ == "__main__":
    main()
