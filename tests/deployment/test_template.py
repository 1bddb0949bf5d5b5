"""What AWS enforces about the template, and the emulator does not."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from template import ROOT, TEMPLATE, Resolved, transformed, written

VPC = {"VpcId": "vpc-1", "SubnetIds": "subnet-1,subnet-2"}
SECRET = "arn:aws:secretsmanager:us-east-1:111111111111:secret:webhook-AbCdEf"


def lint(path):
    command = [Path(sys.executable).with_name("cfn-lint"), "--regions", "us-east-1", "--template", path]
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    return result.returncode, (result.stdout + result.stderr).strip()


def logical_id(reference):
    return reference.strip("<>").split(".")[0]


def test_the_template_passes_cfn_lint():
    assert lint(TEMPLATE) == (0, "")


def test_the_transformed_template_passes_cfn_lint(tmp_path):
    path = tmp_path / "transformed.json"
    path.write_text(json.dumps(transformed(), indent=1))
    assert lint(path) == (0, "")


def test_each_function_is_built_from_the_package_of_its_name():
    functions = [spec for spec in written()["Resources"].values() if spec["Type"] == "AWS::Serverless::Function"]
    built = {}
    for function in functions:
        manifest = (TEMPLATE.parent / function["Properties"]["CodeUri"] / "Cargo.toml").read_text()
        built[function["Metadata"]["BuildProperties"]["Binary"]] = tomllib.loads(manifest)["package"]["name"]
    assert built == {path.name: path.name for path in (ROOT / "functions").iterdir() if path.is_dir()}


def test_every_function_follows_the_architecture():
    functions = Resolved(Architecture="arm64").of_type("Lambda::Function").values()
    assert [function["Architectures"] for function in functions] == [["arm64"]] * 4


def test_the_check_runs_every_quarter_hour_and_is_not_retried():
    stack = Resolved()
    [schedule] = stack.of_type("Scheduler::Schedule").values()
    assert (schedule["ScheduleExpression"], schedule["Target"]["Arn"]) == ("rate(15 minutes)", "<CheckForDelta.Arn>")
    assert "Name" not in schedule, "a fixed name would clash with a second stack's"
    [retries] = stack.of_type("Lambda::EventInvokeConfig").values()
    assert (retries["FunctionName"], retries["MaximumRetryAttempts"]) == ("<CheckForDelta>", 0)


@pytest.mark.parametrize(("name", "timeouts"), [("ExportFinished", 6), ("ExtractWorker", 1), ("Consolidate", 1)])
def test_a_message_stays_hidden_while_its_function_may_run(name, timeouts):
    stack = Resolved()
    [mapping] = [
        mapping
        for mapping in stack.of_type("Lambda::EventSourceMapping").values()
        if logical_id(mapping["FunctionName"]) == name
    ]
    queue, function = stack[logical_id(mapping["EventSourceArn"])], stack[name]
    window = mapping.get("MaximumBatchingWindowInSeconds", 0)
    assert queue["VisibilityTimeout"] > function["Timeout"]
    assert queue["VisibilityTimeout"] >= timeouts * function["Timeout"] + window


def test_each_polled_queue_takes_partial_failures_and_has_dead_letters_of_its_kind():
    stack = Resolved()
    mappings = stack.of_type("Lambda::EventSourceMapping").values()
    assert len(mappings) == 3
    for mapping in mappings:
        assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
        queue = stack[logical_id(mapping["EventSourceArn"])]
        dead = stack[logical_id(queue["RedrivePolicy"]["deadLetterTargetArn"])]
        assert queue["RedrivePolicy"]["maxReceiveCount"] >= 5
        assert dead.get("FifoQueue") == queue.get("FifoQueue")
        assert dead["MessageRetentionPeriod"] == 14 * 24 * 3600
        assert queue["SqsManagedSseEnabled"] and dead["SqsManagedSseEnabled"]


@pytest.mark.parametrize(
    ("function", "cap", "is_fifo"), [("Consolidate", "MaxWorkers", True), ("ExtractWorker", "MaxExtractWorkers", False)]
)
def test_a_capped_number_of_workers_takes_one_task_each(function, cap, is_fifo):
    stack = Resolved(**{cap: "7"})
    mappings = {mapping["FunctionName"]: mapping for mapping in stack.of_type("Lambda::EventSourceMapping").values()}
    mapping = mappings[f"<{function}>"]
    assert stack[logical_id(mapping["EventSourceArn"])].get("FifoQueue", False) == is_fifo
    assert (mapping["BatchSize"], mapping["ScalingConfig"]) == (1, {"MaximumConcurrency": "7"})
    assert written()["Parameters"][cap]["MinValue"] == 2


def test_by_default_the_workers_and_the_check_together_fail_too_few_logins_to_lock_a_user():
    assert written()["Parameters"]["MaxExtractWorkers"]["Default"] + 1 < 6


def test_a_killed_workers_chunk_comes_again_before_the_check_takes_its_run_for_stuck():
    assert Resolved()["ExtractQueue"]["VisibilityTimeout"] < 20 * 60


def test_only_the_functions_that_hand_on_may_recurse():
    functions = Resolved().of_type("Lambda::Function")
    recursive = {name for name, function in functions.items() if function.get("RecursiveLoop") == "Allow"}
    assert recursive == {"Consolidate", "ExtractWorker"}


@pytest.mark.parametrize("buckets", ["", "arn:aws:s3:::one,arn:aws:s3:::two"])
def test_the_event_queue_admits_its_rules_and_this_accounts_buckets(buckets):
    stack = Resolved(SourceBucketArns=buckets)
    rules = stack.of_type("Events::Rule")
    assert {target["Arn"] for rule in rules.values() for target in rule["Targets"]} == {"<EventQueue.Arn>"}
    [policy] = stack.of_type("SQS::QueuePolicy").values()
    statements = policy["PolicyDocument"]["Statement"]
    assert policy["Queues"] == ["<EventQueue>"]
    assert {(s["Effect"], s["Action"], s["Resource"]) for s in statements} == {
        ("Allow", "sqs:SendMessage", "<EventQueue.Arn>")
    }
    assert {statement["Principal"]["Service"]: statement["Condition"] for statement in statements} == {
        "events.amazonaws.com": {"ArnEquals": {"aws:SourceArn": [f"<{name}.Arn>" for name in rules]}},
        "s3.amazonaws.com": {"StringEquals": {"aws:SourceAccount": "111111111111"}},
    }


def test_one_parameter_turns_all_rules_off():
    rules = Resolved(StorageEvents="false", SourceBucketArns="arn:aws:s3:::one").of_type("Events::Rule").values()
    assert [rule["State"] for rule in rules] == ["DISABLED"] * 2


def test_a_new_bucket_is_encrypted_private_and_tls_only():
    stack = Resolved()
    bucket = stack["Bucket"]
    [encryption] = bucket["BucketEncryption"]["ServerSideEncryptionConfiguration"]
    assert encryption["ServerSideEncryptionByDefault"] == {"SSEAlgorithm": "AES256"}
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    [statement] = stack["BucketPolicy"]["PolicyDocument"]["Statement"]
    assert (statement["Effect"], statement["Principal"], statement["Action"]) == ("Deny", "*", "s3:*")
    assert statement["Resource"] == ["<Bucket.Arn>", "<Bucket.Arn>/*"]
    assert statement["Condition"] == {"Bool": {"aws:SecureTransport": "false"}}


@pytest.mark.parametrize("name", ["Bucket", "BucketPolicy", "Database"])
def test_data_outlives_the_stack(name):
    resource = written()["Resources"][name]
    assert (resource["DeletionPolicy"], resource["UpdateReplacePolicy"]) == ("RetainExceptOnCreate", "Retain")


def test_an_existing_bucket_and_database_are_left_alone():
    stack = Resolved(BucketName="mine", CreateGlueDatabase="false")
    assert not {"Bucket", "BucketPolicy", "Database"} & stack.present.keys()
    assert stack.outputs["ConfigUrl"] == "s3://mine/erplake.toml"


def test_there_is_no_endpoint_without_a_secret():
    stack = Resolved()
    assert not stack.of_type("Lambda::Url") and not stack.of_type("Lambda::Permission")
    assert stack["ExportFinished"]["Environment"]["Variables"]["ERPLAKE_WEBHOOK_SECRET"] == ""


def test_the_public_may_invoke_only_through_the_url():
    stack = Resolved(WebhookSecretArn=SECRET)
    public = {"FunctionName": "<ExportFinished>", "Principal": "*"}
    assert list(stack.of_type("Lambda::Permission").values()) == [
        public | {"Action": "lambda:InvokeFunctionUrl", "FunctionUrlAuthType": "NONE"},
        public | {"Action": "lambda:InvokeFunction", "InvokedViaFunctionUrl": True},
    ]


@pytest.mark.parametrize(
    ("parameters", "services"),
    [
        ({}, set()),
        (VPC, set()),
        (VPC | {"EndpointRouteTableIds": "rtb-1", "GlueDatabase": ""}, {"s3", "sqs"}),
        (VPC | {"EndpointRouteTableIds": "rtb-1", "WebhookSecretArn": SECRET}, {"s3", "sqs", "glue", "secretsmanager"}),
        (VPC | {"EndpointRouteTableIds": "rtb-1", "SourceSecretArns": SECRET}, {"s3", "sqs", "glue", "secretsmanager"}),
    ],
)
def test_a_vpc_gets_an_endpoint_for_each_service_in_use(parameters, services):
    stack = Resolved(**parameters)
    endpoints = {spec["ServiceName"].split(".")[-1]: spec for spec in stack.of_type("EC2::VPCEndpoint").values()}
    assert endpoints.keys() == services
    for service, endpoint in endpoints.items():
        if service == "s3":
            assert (endpoint["VpcEndpointType"], endpoint["RouteTableIds"]) == ("Gateway", ["rtb-1"])
        else:
            assert endpoint["PrivateDnsEnabled"] and endpoint["SubnetIds"] == ["subnet-1", "subnet-2"]
            [ingress] = stack[logical_id(endpoint["SecurityGroupIds"][0])]["SecurityGroupIngress"]
            assert (ingress["FromPort"], ingress["ToPort"]) == (443, 443)
    joined = {"SubnetIds": ["subnet-1", "subnet-2"], "SecurityGroupIds": ["<FunctionSecurityGroup>"]}
    functions = stack.of_type("Lambda::Function").values()
    assert [function.get("VpcConfig") for function in functions] == [joined if parameters else None] * 4


def test_every_function_logs_to_a_group_that_expires():
    stack = Resolved(LogRetentionDays="7")
    groups = [function["LoggingConfig"]["LogGroup"] for function in stack.of_type("Lambda::Function").values()]
    assert [stack[logical_id(group)]["RetentionInDays"] for group in set(groups)] == ["7"] * 4


def test_alarms_watch_all_dead_letters_and_notify_the_topic():
    topic = "arn:aws:sns:us-east-1:111111111111:operators"
    stack = Resolved(AlarmTopicArn=topic)
    alarms = stack.of_type("CloudWatch::Alarm").values()
    assert [alarm["AlarmActions"] for alarm in alarms] == [[topic]] * 6
    watched = {logical_id(alarm["Dimensions"][0]["Value"]) for alarm in alarms if alarm["Namespace"] == "AWS/SQS"}
    assert watched == {name for name, queue in stack.of_type("SQS::Queue").items() if "RedrivePolicy" not in queue}


def test_turning_metrics_off_removes_only_their_alarms():
    assert Resolved().present.keys() - Resolved(Metrics="false").present.keys() == {"FailuresAlarm", "StalenessAlarm"}


def test_the_dashboard_is_json_and_shows_every_metric():
    shown = json.dumps(
        [widget["properties"] for widget in json.loads(Resolved()["Dashboard"]["DashboardBody"])["widgets"]]
    )
    assert [name for name in ("Rows", "Bytes", "Lag", "Failures", "Staleness") if f'"{name}' not in shown] == []


def test_the_dashboard_shows_every_queue_function_and_log():
    stack = Resolved()
    names = [name for kind in ("SQS::Queue", "Lambda::Function", "Logs::LogGroup") for name in stack.of_type(kind)]
    assert set(re.findall(r"<(\w+)", stack["Dashboard"]["DashboardBody"])) == set(names)
