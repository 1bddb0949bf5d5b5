"""What the functions tell CloudWatch, and what they keep to themselves."""

import json

from emulator import eventually
from source import CUSTOMER, ROW_MARK, VENDOR
from stack import Stack, batch_of
from template import FUNCTIONS

PLATFORM_LINES = ("START RequestId", "END RequestId", "REPORT RequestId")


def values(stack, function, metric, **dimensions):
    wanted = (metric, {"Stack": stack.name} | dimensions)
    return [value for *point, value in stack.metrics(function) if tuple(point) == wanted]


def watched_by(stack, alarm, function):
    """The data points that an alarm of the stack would see."""
    [spec] = stack.aws.client("cloudwatch").describe_alarms(AlarmNames=[stack.resources[alarm]])["MetricAlarms"]
    wanted = (spec["MetricName"], {dimension["Name"]: dimension["Value"] for dimension in spec["Dimensions"]})
    assert spec["Namespace"] == "erplake"
    return [value for *point, value in stack.metrics(function) if tuple(point) == wanted]


def test_a_sync_is_measured_for_its_source(eventful, new_source):
    bc = new_source(eventful)
    key = bc.export(CUSTOMER, upsert=range(25))
    bc.assert_becomes_current(CUSTOMER)
    size = eventful.s3.head_object(Bucket=bc.bucket, Key=key)["ContentLength"]
    assert sum(values(eventful, "consolidate", "Rows", Source=bc.name)) == 25
    assert sum(values(eventful, "consolidate", "Bytes", Source=bc.name)) == size
    assert 0 <= max(values(eventful, "consolidate", "Lag", Source=bc.name)) < 120
    assert sum(values(eventful, "consolidate", "Failures", Source=bc.name)) == 0
    # Each set of dimensions is billed, so there must be none for entities or runs.
    billed = {frozenset(dimensions) for _, dimensions, _ in eventful.metrics("consolidate")}
    assert billed <= {frozenset(["Stack"]), frozenset(["Stack", "Source"])}


def test_a_refused_file_is_counted_and_named_without_its_values(eventful, new_source):
    bc = new_source(eventful)
    failures = sum(watched_by(eventful, "FailuresAlarm", "consolidate"))
    [line] = bc.change(CUSTOMER, upsert=[1])
    bc.deliver(CUSTOMER, [line.replace("1,", f"{ROW_MARK},", 1)], file="no-number")
    bc.export(VENDOR, upsert=[1])
    bc.assert_becomes_current(VENDOR)

    assert sum(values(eventful, "consolidate", "Failures", Source=bc.name)) > 0
    assert sum(watched_by(eventful, "FailuresAlarm", "consolidate")) > failures
    lines = [line for function in FUNCTIONS for line in eventful.log(function) if not line.startswith(PLATFORM_LINES)]
    records = [json.loads(line) for line in lines]
    # The dashboard finds these by their level.
    assert any(record.get("level") in ("ERROR", "WARN") and "no-number.csv" in str(record) for record in records)
    assert [line for line in lines if ROW_MARK in line] == []


def test_staleness_grows_while_input_waits_and_returns_to_zero(quiet, new_source):
    bc = new_source(quiet)
    bc.export(CUSTOMER, upsert=[1])

    def staleness():
        seen = len(watched_by(quiet, "StalenessAlarm", "check-for-delta"))
        quiet.invoke("check-for-delta", {})
        [latest] = watched_by(quiet, "StalenessAlarm", "check-for-delta")[seen:]
        return latest

    with quiet.unpolled("Consolidate"):
        eventually("the staleness to reach 2 s", lambda: staleness() >= 2, seconds=20)
    bc.assert_becomes_current(CUSTOMER)
    assert staleness() == 0


def test_one_parameter_turns_the_metrics_off(aws, new_source):
    stack = Stack(aws, "unmeasured", Metrics="false")
    bc = new_source(stack)
    bc.export(CUSTOMER, upsert=[1])
    bc.assert_becomes_current(CUSTOMER)
    stack.invoke("check-for-delta", {})
    stack.invoke("extract-worker", batch_of("not a task"))
    assert all(stack.invocations(function) for function in FUNCTIONS)
    assert [stack.metrics(function) for function in FUNCTIONS] == [[]] * 4


def test_an_extraction_is_measured_and_tells_no_value_or_password(pulling, new_ledger, hana):
    ecc = new_ledger(pulling, 300)
    # The chunks' bounds are values too, since the key has the mark.
    chunks = pulling.plan()
    with pulling.unpolled("Consolidate"):
        for chunk in chunks:
            pulling.invoke("extract-worker", batch_of(chunk))
        tasks = eventually("the manifest's task", lambda: pulling.take("ConsolidateQueue"))
    pulling.check()
    ecc.assert_becomes_current()
    assert sum(values(pulling, "consolidate", "Rows", Source=ecc.name)) == 300

    # HANA refuses a chunk, which ends the next run.
    hana.tell('error 258 1 "DOCUMENT" < ?')
    pulling.invoke("consolidate", {"source": ecc.name})
    pulling.settle()
    assert sum(values(pulling, "extract-worker", "Failures", Source=ecc.name)) > 0
    lines = [line for function in FUNCTIONS for line in pulling.log(function) if not line.startswith(PLATFORM_LINES)]
    assert any(json.loads(line).get("level") == "ERROR" and ecc.name in line for line in lines)
    told = lines + chunks + tasks
    assert [text for text in told if ROW_MARK in text or hana.login["password"] in text] == []
