"""Storage events alone keep tables and Glue entries current."""

import json
from urllib.parse import quote_plus

import pytest
from emulator import eventually
from source import CUSTOMER, VENDOR
from stack import Stack


def event(bucket, key):
    detail = {"bucket": {"name": bucket}, "object": {"key": key}}
    envelope = {"source": "aws.s3", "detail-type": "Object Created", "resources": [f"arn:aws:s3:::{bucket}"]}
    return envelope | {
        "id": "1",
        "account": "0" * 12,
        "region": "us-east-1",
        "time": "2025-03-03T08:15:02Z",
        "detail": detail,
    }


def notification(bucket, key):
    s3 = {"bucket": {"name": bucket}, "object": {"key": quote_plus(key, safe="/")}}
    return {"Records": [{"eventSource": "aws:s3", "eventName": "ObjectCreated:Put", "s3": s3}]}


def send(stack, body):
    stack.sqs.send_message(QueueUrl=stack.resources["EventQueue"], MessageBody=body)


def test_exports_become_tables_and_glue_entries(eventful, new_source):
    bc = new_source(eventful)
    bc.export(CUSTOMER, upsert=range(50))
    bc.export(VENDOR, upsert=range(5))
    for entity in (CUSTOMER, VENDOR):
        bc.assert_becomes_current(entity)
        columns = bc.assert_registered(entity)
        assert [columns[name] for name in ("no_1", "name_2", "balance_3")] == ["int", "string", "decimal(38,20)"]

    registered = bc.glue_table(CUSTOMER)
    bc.export(CUSTOMER, upsert=range(45, 60), delete=[0, 7])
    bc.assert_becomes_current(CUSTOMER)
    assert bc.glue_table(CUSTOMER) == registered, "each update would leave a version in Glue"
    assert eventful.invocations("check-for-delta") == 0


def test_glue_follows_a_new_column(eventful, new_source):
    bc = new_source(eventful)
    bc.export(CUSTOMER, upsert=[1, 2])
    bc.assert_becomes_current(CUSTOMER)
    before = bc.assert_registered(CUSTOMER)

    bc.columns["City-7"] = "String"
    bc.export_schema()
    bc.export(CUSTOMER, upsert=[2, 3])
    bc.assert_becomes_current(CUSTOMER)
    assert bc.query(CUSTOMER, "no_1, city_7") == [(1, None), (2, "Leeds"), (3, "Leeds")]
    assert bc.assert_registered(CUSTOMER) == before | {"city_7": "string"}


def test_repeated_and_reordered_events_change_nothing(eventful, new_source):
    bc = new_source(eventful)
    keys = [bc.export(CUSTOMER, upsert=range(10)), bc.export(CUSTOMER, upsert=[1, 2]), bc.export(CUSTOMER, delete=[2])]
    bc.assert_becomes_current(CUSTOMER)
    commits, runs = bc.commits(CUSTOMER), eventful.invocations("consolidate")

    for key in keys[::-1] * 2:
        send(eventful, json.dumps(event(bc.bucket, key)))
        send(eventful, json.dumps(notification(bc.bucket, key)))
    eventful.settle()
    assert eventful.invocations("consolidate") > runs
    assert bc.commits(CUSTOMER) == commits
    bc.assert_current(CUSTOMER)


def test_a_file_that_arrives_late_undoes_no_newer_change(eventful, new_source):
    bc = new_source(eventful)
    older = bc.change(CUSTOMER, upsert=[1, 2, 3])
    bc.export(CUSTOMER, upsert=[1], delete=[2])
    eventually("the newer file", lambda: bc.rows(CUSTOMER))
    bc.deliver(CUSTOMER, older)
    bc.assert_becomes_current(CUSTOMER)


@pytest.mark.parametrize("poison", ["not JSON", '{"task":"consolidate","source":"gone","entity":"A-1","table":"a_1"}'])
def test_a_poisonous_task_reaches_the_dead_letters_while_other_entities_go_on(eventful, new_source, poison):
    bc = new_source(eventful)
    queue = eventful.resources["ConsolidateQueue"]
    eventful.sqs.send_message(QueueUrl=queue, MessageBody=poison, MessageGroupId="a", MessageDeduplicationId=bc.name)
    bc.export(VENDOR, upsert=range(5))
    bc.assert_becomes_current(VENDOR)
    assert eventful.take("ConsolidateDeadLetters") == [poison]


def test_a_poisonous_event_fails_alone_and_reaches_the_dead_letters(eventful, new_source):
    bc = new_source(eventful)
    queue = eventful.resources["EventQueue"]
    usual = eventful.sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["VisibilityTimeout"])["Attributes"]
    eventful.sqs.set_queue_attributes(QueueUrl=queue, Attributes={"VisibilityTimeout": "1"})
    try:
        bodies = ["not JSON", json.dumps(event(bc.bucket, bc.export(VENDOR, upsert=range(5))))]
        entries = [{"Id": str(index), "MessageBody": body} for index, body in enumerate(bodies)]
        eventful.sqs.send_message_batch(QueueUrl=queue, Entries=entries)
        bc.assert_becomes_current(VENDOR)
    finally:
        eventful.sqs.set_queue_attributes(QueueUrl=queue, Attributes=usual)
    assert eventful.take("EventDeadLetters") == ["not JSON"]


def test_an_export_manifest_wakes_only_its_entity(eventful, new_source):
    bc = new_source(eventful)
    eventful.settle()
    events, rule = eventful.aws.client("events"), eventful.resources["BucketRule"]
    events.disable_rule(Name=rule)
    try:
        bc.export(CUSTOMER, upsert=[1])
        bc.export(VENDOR, upsert=[1])
    finally:
        events.enable_rule(Name=rule)

    manifest = {"version": 1, "source": bc.name, "entity": CUSTOMER}
    eventful.put(f"lake/staging/{bc.name}/customer_18/run-1/manifest.json", json.dumps(manifest))
    bc.assert_becomes_current(CUSTOMER)
    assert not bc.rows(VENDOR)


def test_the_rule_matches_exports_and_manifests_and_nothing_else_in_the_lake(eventful):
    events = eventful.aws.client("events")
    pattern = events.describe_rule(Name=eventful.resources["BucketRule"])["EventPattern"]

    def matches(key, bucket=eventful.bucket):
        return events.test_event_pattern(EventPattern=pattern, Event=json.dumps(event(bucket, key)))["Result"]

    wanted = ["exports/bc/deltas/A-1/a.csv", "exports/sap/MAKT/initial/_SUCCESS", "lake/staging/bc/a/1/manifest.json"]
    others = ["lake/data/bc/a/_delta_log/0.json", "lake/_erplake/status/bc/a.json", "lake/staging/bc/a/1/0.parquet"]
    others += ["lake/data/bc/manifest.json", "exports-old/a.csv", "erplake.toml"]
    assert [key for key in wanted + others if matches(key)] == wanted
    assert not matches(wanted[0], "another-bucket")


@pytest.fixture(scope="module")
def adopting(aws):
    """Uses buckets and a database that were there before it."""
    s3 = aws.client("s3")
    s3.create_bucket(Bucket="existing")
    s3.create_bucket(Bucket="further")
    s3.put_bucket_notification_configuration(
        Bucket="further", NotificationConfiguration={"EventBridgeConfiguration": {}}
    )
    aws.client("glue").create_database(DatabaseInput={"Name": "adopting"})
    secret = aws.client("secretsmanager").create_secret(Name="further", SecretString='{"region": "us-east-1"}')
    return Stack(
        aws,
        "adopting",
        Schedule="rate(1 day)",
        BucketName="existing",
        CreateGlueDatabase="false",
        LakePrefix="erp/lake",
        SourcePrefix="erp/in",
        SourceBucketArns="arn:aws:s3:::unused,arn:aws:s3:::further",
        SourceSecretArns=secret["ARN"],
    )


def test_an_existing_bucket_works_through_classic_notifications(adopting, new_source):
    bc = new_source(adopting)
    # Unfiltered, so that S3's test event and the lake's own writes come too.
    target = {"QueueArn": adopting.outputs["EventQueueArn"], "Events": ["s3:ObjectCreated:*"]}
    adopting.s3.put_bucket_notification_configuration(
        Bucket="existing", NotificationConfiguration={"QueueConfigurations": [target]}
    )
    bc.deliver(CUSTOMER, bc.change(CUSTOMER, upsert=range(5)), file="März + April")
    bc.assert_becomes_current(CUSTOMER)
    bc.assert_registered(CUSTOMER)


def test_exports_in_a_further_bucket_with_a_secret_become_tables(adopting, new_source):
    bc = new_source(adopting, 'secret = "further"', bucket="further")
    bc.export(CUSTOMER, upsert=range(5))
    bc.assert_becomes_current(CUSTOMER)


def test_without_the_right_to_delete_deltas_they_stay_and_the_log_says_so(adopting, new_source):
    bc = new_source(adopting, "delete_deltas = true", 'delete_after = "0s"', bucket="further")
    key = bc.export(CUSTOMER, upsert=range(5))
    bc.assert_becomes_current(CUSTOMER)
    assert bc.deltas() == [key]
    assert any(key in line and "AccessDenied" in line for line in adopting.log("consolidate"))
