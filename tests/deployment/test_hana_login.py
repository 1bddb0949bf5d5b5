"""HANA locks a user after a few failed logins, so a password that it has refused is not tried again."""

import json
import subprocess

import pytest
from ledger import ENTITY
from stack import FunctionError
from template import FUNCTIONS


def pause(ecc):
    """The note that pauses the source, as a list of none or one."""
    keys = ecc.stack.keys(f"lake/_erplake/paused/{ecc.name}.json")
    return [ecc.stack.s3.get_object(Bucket=ecc.stack.bucket, Key=key)["Body"].read().decode() for key in keys]


def test_a_wrong_password_is_tried_once_until_the_secret_changes(pulling, new_ledger, hana):
    ecc = new_ledger(pulling, 150)
    hana.tell("password Rotated2")
    for _ in range(3):
        with pytest.raises(FunctionError, match=f"paused.*erplake resume {ecc.name}"):
            pulling.check()
    # A worker's plan heeds the pause too.
    pulling.invoke("consolidate", {"source": ecc.name, "entity": ENTITY})
    pulling.settle()
    assert (hana.count("failed_logins"), ecc.commits(ENTITY)) == (1, 0)
    [note] = pause(ecc)
    told = [note, *(line for function in FUNCTIONS for line in pulling.log(function))]
    assert [text for text in told if hana.login["password"] in text] == []

    ecc.secrets.put_secret_value(SecretId=ecc.secret, SecretString=json.dumps(hana.login | {"password": "Rotated2"}))
    # Another variable gives new processes, which have no secret in their caches.
    with pulling.reconfigured("check-for-delta", {"NEW": "1"}), pulling.reconfigured("extract-worker", {"NEW": "1"}):
        assert pulling.check() == [ecc.subject]
        ecc.assert_becomes_current()
    assert (hana.count("failed_logins"), pause(ecc)) == (1, [])


def test_a_password_that_expires_in_mid_run_locks_no_user_and_an_operator_resumes(pulling, new_ledger, hana, cli):
    ecc = new_ledger(pulling, 600)
    with pulling.unpolled("ExtractWorker"):
        pulling.invoke("check-for-delta", {})
        hana.tell("password Rotated2")
    pulling.settle()
    assert 1 <= hana.count("failed_logins") <= int(pulling.parameters["MaxExtractWorkers"])
    assert (len(pause(ecc)), ecc.receipts()) == (1, [])

    hana.tell(f"password {hana.login['password']}")
    subprocess.run([cli, "resume", ecc.name, "--config", pulling.outputs["ConfigUrl"]], check=True)
    assert pause(ecc) == []
    pulling.invoke("consolidate", {"source": ecc.name, "entity": ENTITY})
    ecc.assert_becomes_current()
