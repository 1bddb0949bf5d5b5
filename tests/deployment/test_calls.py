"""Syncs that someone asks for: over HTTPS, by invoking consolidate, and with the command line."""

import json
import subprocess
from http.client import HTTPSConnection
from urllib.parse import urlsplit

import pytest
from source import CUSTOMER, VENDOR
from stack import FunctionError


def ended(entity):
    return json.dumps({"RunId": 17, "State": "Success", "Instance": "acct", "Resource": "exports", "Entity": entity})


def post(stack, body, secret):
    """Connects to the emulator, which tells the function by the Host header."""
    headers = {"Host": urlsplit(stack.outputs["WebhookUrl"]).netloc, "Content-Type": "application/json"}
    if secret is not None:
        headers["Authorization"] = f"Bearer {secret}"
    connection = HTTPSConnection(urlsplit(stack.aws.url).netloc, timeout=60)
    try:
        connection.request("POST", "/", body, headers)
        return connection.getresponse().status
    finally:
        connection.close()


def test_the_endpoint_syncs_the_entity_that_a_caller_with_the_secret_names(quiet, new_source, webhook_secret):
    bc = new_source(quiet)
    bc.export(CUSTOMER, upsert=range(5))
    bc.export(VENDOR, upsert=range(5))
    assert post(quiet, ended(CUSTOMER), webhook_secret) == 202
    bc.assert_becomes_current(CUSTOMER)
    assert bc.rows(VENDOR) is None

    # The same call again is news again, though SQS drops a repeated id for five minutes.
    bc.export(CUSTOMER, delete=[1])
    assert post(quiet, ended(CUSTOMER), webhook_secret) == 202
    bc.assert_becomes_current(CUSTOMER)


def test_the_endpoint_refuses_other_calls_and_logs_no_secret(quiet, new_source, webhook_secret):
    bc = new_source(quiet)
    bc.export(CUSTOMER, upsert=[1])
    wrong = "some-other-secret-than-ours"
    assert [post(quiet, ended(CUSTOMER), secret) for secret in (None, "", wrong, webhook_secret[:-1])] == [401] * 4
    assert post(quiet, ended("Unknown-1"), webhook_secret) == 404
    assert post(quiet, "not JSON", webhook_secret) == 400
    quiet.settle()
    assert bc.rows(CUSTOMER) is None
    log = "\n".join(quiet.log("export-finished"))
    assert log and wrong not in log and webhook_secret[:-1] not in log


def test_a_direct_call_replies_with_what_changed(quiet, new_source):
    bc = new_source(quiet)
    call = {"source": bc.name, "entity": CUSTOMER}
    bc.export(CUSTOMER, upsert=range(10))
    quiet.invoke("consolidate", call)
    bc.export(CUSTOMER, upsert=range(8, 13), delete=[0])
    changed = {"inserted": 3, "updated": 2, "deleted": 1, "rows": 12}
    assert quiet.invoke("consolidate", call) == {"entity": f"{bc.name}.{CUSTOMER}", **changed, "queued": []}
    bc.assert_current(CUSTOMER)


def test_a_direct_call_overrides_whether_deltas_are_deleted(quiet, new_source):
    bc = new_source(quiet, "delete_deltas = true", 'delete_after = "0s"')
    call = {"source": bc.name, "entity": CUSTOMER}
    key = bc.export(CUSTOMER, upsert=range(5))
    quiet.invoke("consolidate", call | {"deleteDeltas": False})
    assert bc.deltas() == [key]
    bc.assert_current(CUSTOMER)

    bc.export(CUSTOMER, upsert=[9])
    quiet.invoke("consolidate", call | {"deleteDeltas": True})
    assert bc.deltas() == []
    bc.assert_current(CUSTOMER)


def test_a_direct_call_deletes_deltas_that_the_settings_would_keep(quiet, new_source):
    """A replication flow's parts in a bucket need no waiting time, unlike bc2adls's files."""
    bc = new_source(quiet)
    bc.configure(
        "[sources.flow]", 'type = "sap-replication-flow"', 'location = "exports/flow"', 'entities.T.key = ["K"]'
    )
    part = "exports/flow/T/delta/part-1.csv"
    quiet.put(part, "K,__operation_type,__sequence_number\na,I,1\nb,I,2\n")
    call = {"source": "flow", "entity": "T"}
    assert quiet.invoke("consolidate", call)["rows"] == 2
    assert quiet.keys("exports/flow/") == [part]
    assert quiet.invoke("consolidate", call | {"deleteDeltas": True})["rows"] == 2
    assert quiet.keys("exports/flow/") == []


@pytest.mark.parametrize("names_source", [False, True])
def test_a_direct_call_without_an_entity_queues_them_all(quiet, new_source, names_source):
    bc = new_source(quiet, "delete_deltas = true", 'delete_after = "0s"')
    keys = [bc.export(CUSTOMER, upsert=[1]), bc.export(VENDOR, upsert=[2])]
    reply = quiet.invoke("consolidate", {"source": bc.name, "deleteDeltas": False} if names_source else {})
    assert sorted(reply["queued"]) == [f"{bc.name}.{CUSTOMER}", f"{bc.name}.{VENDOR}"]
    bc.assert_becomes_current(CUSTOMER)
    bc.assert_current(VENDOR)
    assert bc.deltas() == (keys if names_source else [])


def test_a_direct_call_fails_on_a_refused_file(quiet, new_source):
    bc = new_source(quiet)
    bc.export(CUSTOMER, upsert=[1])
    bc.deliver(CUSTOMER, ["too,few"], file="broken")
    with pytest.raises(FunctionError, match="broken.csv"):
        quiet.invoke("consolidate", {"source": bc.name, "entity": CUSTOMER})
    bc.assert_current(CUSTOMER)


def test_the_command_line_takes_the_same_settings_and_keeps_glue_current(quiet, new_source, cli):
    bc = new_source(quiet)
    command = [cli, "sync", "--config", quiet.outputs["ConfigUrl"]]
    bc.export(CUSTOMER, upsert=range(5))
    subprocess.run(command, check=True)
    bc.assert_current(CUSTOMER)
    before = bc.assert_registered(CUSTOMER)

    bc.columns["City-7"] = "String"
    bc.export_schema()
    bc.export(CUSTOMER, upsert=[5])
    subprocess.run(command, check=True)
    assert bc.assert_registered(CUSTOMER) == before | {"city_7": "string"}

    bc.export(CUSTOMER, delete=[0])
    assert quiet.invoke("consolidate", {"source": bc.name, "entity": CUSTOMER})["deleted"] == 1
    bc.assert_current(CUSTOMER)
