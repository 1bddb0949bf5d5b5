"""The template, deployed on the emulator. Needs no pytest, so that a benchmark can use it with other binaries:

with emulator.running({name: folder / name / "bootstrap" for name in FUNCTIONS}) as aws:
    stack = Stack(aws, "bench", StorageEvents="false")
    stack.put("erplake.toml", settings)
    stack.invoke("check-for-delta", {})
    stack.settle()
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from emulator import CODE_BUCKET, Emulator, eventually
from template import transformed

# In the order in which work passes through them.
QUEUES = ("ExtractQueue", "EventQueue", "ConsolidateQueue")
DONE: Any = {"batchItemFailures": []}
NEVER = "at(2999-01-01T00:00:00)"


class FunctionError(Exception):
    pass


def batch_of(body: str) -> Any:
    """The event in which Lambda brings one message of a standard queue."""
    return {"Records": [{"eventSource": "aws:sqs", "messageId": "1", "receiptHandle": "1", "body": body}]}


class Stack:
    def __init__(self, aws: Emulator, name: str, **parameters: str) -> None:
        self.aws, self.name = aws, name
        self.parameters = {"GlueDatabase": name} | parameters
        self.s3, self.sqs = aws.client("s3"), aws.client("sqs")
        self.deploy("create")

    def update(self, **parameters: str) -> None:
        self.parameters |= parameters
        self.deploy("update")

    def fire_schedule(self) -> None:
        """A moment that has come fires sooner than any rate. On the emulator it does so only in the place of NEVER."""
        self.update(Schedule=f"at({datetime.now(UTC):%Y-%m-%dT%H:%M:%S})")

    def deploy(self, operation: str) -> None:
        formation = self.aws.client("cloudformation")
        getattr(formation, f"{operation}_stack")(
            StackName=self.name,
            TemplateBody=json.dumps(transformed(f"s3://{CODE_BUCKET}")),
            Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in self.parameters.items()],
            Capabilities=["CAPABILITY_IAM"],
        )

        def finished() -> Any:
            state = formation.describe_stacks(StackName=self.name)["Stacks"][0]
            return None if state["StackStatus"].endswith("IN_PROGRESS") else state

        state = eventually(f"the stack {self.name}", finished, 120)
        if state["StackStatus"] != f"{operation.upper()}_COMPLETE":
            events = formation.describe_stack_events(StackName=self.name)["StackEvents"]
            raise RuntimeError([event for event in events if event["ResourceStatus"].endswith("FAILED")])
        self.outputs = {output["OutputKey"]: output["OutputValue"] for output in state["Outputs"]}
        self.bucket = self.outputs["Bucket"]
        resources = formation.describe_stack_resources(StackName=self.name)["StackResources"]
        self.resources = {resource["LogicalResourceId"]: resource["PhysicalResourceId"] for resource in resources}
        # A parameter is text. AWS makes a number of it, and the emulator fails to poll unless that is done for it.
        functions, mapping = self.aws.client("lambda"), self.resources["ExtractWorkerMessages"]
        cap = functions.get_event_source_mapping(UUID=mapping)["ScalingConfig"]["MaximumConcurrency"]
        functions.update_event_source_mapping(UUID=mapping, ScalingConfig={"MaximumConcurrency": int(cap)})

    def put(self, key: str, body: str | bytes) -> None:
        self.s3.put_object(Bucket=self.bucket, Key=key, Body=body)

    def keys(self, prefix: str, bucket: str | None = None) -> list[str]:
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=bucket or self.bucket, Prefix=prefix)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    def invoke(self, function: str, event: Any) -> Any:
        reply = self.aws.client("lambda").invoke(FunctionName=f"{self.name}-{function}", Payload=json.dumps(event))
        body = reply["Payload"].read().decode()
        if "FunctionError" in reply:
            raise FunctionError(body)
        return json.loads(body)

    @contextmanager
    def reconfigured(self, function: str, variables: dict[str, str] | None = None, **settings: int) -> Iterator[None]:
        """Gives a function further variables, and another `Timeout` or `MemorySize`."""
        functions, name = self.aws.client("lambda"), f"{self.name}-{function}"
        usual = functions.get_function_configuration(FunctionName=name)

        def update(variables: dict[str, str], settings: dict[str, int]) -> None:
            environment = {"Variables": usual["Environment"]["Variables"] | variables}
            functions.update_function_configuration(FunctionName=name, Environment=environment, **settings)
            waiter = functions.get_waiter("function_updated")
            waiter.wait(FunctionName=name, WaiterConfig={"Delay": 0.1, "MaxAttempts": 600})

        update(variables or {}, settings)
        try:
            yield
        finally:
            update({}, {setting: usual[setting] for setting in settings})

    @contextmanager
    def unpolled(self, function: str) -> Iterator[None]:
        """Leaves the messages for a function, which is named as in the template, in their queue."""
        functions, mapping = self.aws.client("lambda"), self.resources[f"{function}Messages"]
        functions.update_event_source_mapping(UUID=mapping, Enabled=False)
        try:
            yield
        finally:
            functions.update_event_source_mapping(UUID=mapping, Enabled=True)

    def check(self) -> list[str]:
        """Runs a check, and all that follows from it. Gives the entities that it queued."""
        queued = self.invoke("check-for-delta", {})["queued"]
        self.settle()
        return sorted(queued)

    def plan(self) -> list[str]:
        """Runs a check, and keeps its chunks from the workers. Gives their messages."""
        with self.unpolled("ExtractWorker"):
            self.invoke("check-for-delta", {})
            return self.take("ExtractQueue")

    def send_chunks(self, bodies: list[str]) -> None:
        for body in bodies:
            self.sqs.send_message(QueueUrl=self.resources["ExtractQueue"], MessageBody=body)

    def backlog(self, queue: str) -> int:
        """Messages that wait or are being handled."""
        names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        counts = self.sqs.get_queue_attributes(QueueUrl=self.resources[queue], AttributeNames=names)["Attributes"]
        return sum(int(counts[name]) for name in names)

    def settle(self, seconds: float = 60) -> None:
        """Waits until no work is queued. A message leaves its queue only after its tasks have entered theirs."""
        eventually("the queues to drain", lambda: not any(self.backlog(queue) for queue in QUEUES), seconds)

    def take(self, queue: str) -> list[str]:
        """Removes the messages that wait in a queue, and returns their bodies."""
        url, bodies = self.resources[queue], []
        while messages := self.sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages"):
            for message in messages:
                bodies.append(message["Body"])
                self.sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
        return bodies

    def log(self, function: str) -> list[str]:
        pages = self.aws.client("logs").get_paginator("filter_log_events")
        group = f"/aws/lambda/{self.name}-{function}"
        return [event["message"] for page in pages.paginate(logGroupName=group) for event in page["events"]]

    def invocations(self, function: str) -> int:
        """How many have ended."""
        return sum(line.startswith("END RequestId") for line in self.log(function))

    def metrics(self, function: str) -> list[tuple[str, dict[str, str], float]]:
        """Name, dimensions and value of each data point that CloudWatch would draw from the log into `erplake`."""
        points = []
        for record in (json.loads(line) for line in self.log(function) if '"_aws"' in line):
            for group in record["_aws"]["CloudWatchMetrics"]:
                if group["Namespace"] != "erplake" or not isinstance(record["_aws"]["Timestamp"], int):
                    raise ValueError(f"Not a metric of erplake: {record}")
                for dimensions in ({name: record[name] for name in names} for names in group["Dimensions"]):
                    for name in (metric["Name"] for metric in group["Metrics"]):
                        values = record[name] if isinstance(record[name], list) else [record[name]]
                        points += [(name, dimensions, value) for value in values]
        return points
