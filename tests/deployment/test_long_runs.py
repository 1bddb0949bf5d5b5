"""Consolidations that take long enough for files to arrive meanwhile, or for the deadline to come."""

import math
import time
from concurrent.futures import ThreadPoolExecutor, wait

from emulator import eventually
from source import CUSTOMER

DELETING = ("delete_deltas = true", 'delete_after = "0s"')


def test_a_run_deletes_no_file_that_arrived_or_grew_after_it_had_listed(quiet, new_source):
    bc = new_source(quiet, *DELETING)
    call = {"source": bc.name, "entity": CUSTOMER}
    large = bc.export(CUSTOMER, upsert=range(30_000))
    with ThreadPoolExecutor() as pool:
        run = pool.submit(quiet.invoke, "consolidate", call)
        number, growing, before_commit = 30_000, [], set()
        while not wait([run], timeout=0.05).done:
            key = bc.export(CUSTOMER, upsert=[number])
            growing += bc.change(CUSTOMER, upsert=[number + 1])
            bc.deliver(CUSTOMER, growing, file="growing")
            number += 2
            if not bc.commits(CUSTOMER):
                before_commit.add(key)
        run.result()
    left = bc.deltas()
    assert large not in left
    assert before_commit & set(left), "no file arrived between the listing and the commit"

    quiet.invoke("consolidate", call)
    bc.assert_current(CUSTOMER)
    assert bc.deltas() == []


def test_files_that_arrive_during_a_run_get_a_run_of_their_own(eventful, new_source):
    bc = new_source(eventful, *DELETING)
    eventful.settle()
    bc.export(CUSTOMER, upsert=range(30_000))
    eventually("the run to start", lambda: eventful.backlog("ConsolidateQueue"))

    def export_until_committed():
        bc.export(CUSTOMER, upsert=[len(bc.model[CUSTOMER])])
        return len(bc.rows(CUSTOMER) or ()) >= 30_000

    eventually("the first commit", export_until_committed)
    bc.assert_becomes_current(CUSTOMER)
    assert len(bc.model[CUSTOMER]) > 30_001, "no file arrived during the run"
    assert bc.deltas() == []


def test_near_its_deadline_a_run_hands_on_what_is_left(quiet, new_source):
    bc = new_source(quiet)
    call = {"source": bc.name, "entity": CUSTOMER}
    one_file_a_commit = {"ERPLAKE_ROUND_SIZE": "512 KiB"}

    def export(files):
        for _ in range(files):
            bc.export(CUSTOMER, upsert=[0, len(bc.model[CUSTOMER]) + 1])

    # The deadline and the amount of work follow from this machine's pace, once the function is warm.
    with quiet.reconfigured("consolidate", one_file_a_commit, Timeout=900):
        quiet.invoke("consolidate", call)
        export(5)
        started = time.monotonic()
        quiet.invoke("consolidate", call)
        commit_seconds = (time.monotonic() - started) / 5
    timeout = max(3, math.ceil(10 * commit_seconds))
    export(math.ceil(3 * timeout / commit_seconds))

    runs = quiet.invocations("consolidate")
    with quiet.reconfigured("consolidate", one_file_a_commit, Timeout=timeout):
        reply = quiet.invoke("consolidate", call)
        assert reply["queued"] == [f"{bc.name}.{CUSTOMER}"]
        assert reply["inserted"] > 0 and reply["rows"] < len(bc.model[CUSTOMER])
        quiet.settle(180)
    bc.assert_current(CUSTOMER)
    assert quiet.invocations("consolidate") >= runs + 2
