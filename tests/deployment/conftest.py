"""One emulator and a few stacks serve all tests. Each test has a source of its own, and so its own tables."""

import itertools
import os
from pathlib import Path

import emulator
import pytest
from template import FUNCTIONS, ROOT

pytest.register_assert_rewrite("source")

from source import Source
from stack import Stack

BINARIES = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"
NUMBERS = itertools.count(1)


@pytest.fixture(scope="session")
def cli() -> Path:
    return BINARIES / "erplake"


@pytest.fixture(scope="session")
def aws():
    with emulator.running({function: BINARIES / function for function in FUNCTIONS}) as running:
        yield running


@pytest.fixture(scope="session")
def webhook_secret():
    return "a-made-up-secret-for-tests"


@pytest.fixture(scope="session")
def eventful(aws):
    """Follows storage events. Its schedule is too slow to help."""
    return Stack(aws, "eventful", Schedule="rate(1 day)", AllowDeleteDeltas="true")


@pytest.fixture(scope="session")
def quiet(aws, webhook_secret):
    """Does nothing until it is called."""
    secret = aws.client("secretsmanager").create_secret(Name="webhook", SecretString=webhook_secret)["ARN"]
    return Stack(
        aws, "quiet", Schedule="rate(1 day)", StorageEvents="false", AllowDeleteDeltas="true", WebhookSecretArn=secret
    )


@pytest.fixture
def new_source():
    """Makes a source with an exported schema. Afterwards its stack must come to rest, without dead letters."""
    stacks = set()

    def make(stack, *settings, bucket=None):
        stacks.add(stack)
        source = Source(stack, f"bc{next(NUMBERS)}", bucket)
        source.configure(*settings)
        source.export_schema()
        return source

    yield make
    for stack in stacks:
        try:
            stack.settle()
        finally:
            for queue in ("EventQueue", "ConsolidateQueue"):
                if stack.backlog(queue):
                    stack.sqs.purge_queue(QueueUrl=stack.resources[queue])
        assert stack.take("EventDeadLetters") + stack.take("ConsolidateDeadLetters") == []


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Shows the end of the functions' logs with a failure."""
    report = yield
    if report.failed:
        for stack in (value for value in item.funcargs.values() if isinstance(value, Stack)):
            for function in FUNCTIONS:
                lines = [line for line in stack.log(function) if not line.startswith(("START ", "END ", "REPORT "))]
                report.sections.append((f"{stack.name}-{function}", "\n".join(lines[-6:])))
    return report
