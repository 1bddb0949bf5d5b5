"""A table in HANA reaches the lake through the planner, several workers and one commit, whatever befalls a worker."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from emulator import eventually
from ledger import ENTITY, READS_A_CHUNK
from source import ROW_MARK
from stack import DONE, batch_of


@contextmanager
def hiding_chunks_for(stack, seconds):
    url = stack.resources["ExtractQueue"]
    usual = stack.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["VisibilityTimeout"])["Attributes"]
    stack.sqs.set_queue_attributes(QueueUrl=url, Attributes={"VisibilityTimeout": str(seconds)})
    try:
        yield
    finally:
        stack.sqs.set_queue_attributes(QueueUrl=url, Attributes=usual)


def test_the_schedule_has_several_workers_copy_a_table_cell_for_cell(pulling, new_ledger, hana):
    ecc = new_ledger(pulling, 600)
    with hana.stalling(READS_A_CHUNK):
        pulling.fire_schedule()
        eventually("other workers to pass the one that waits", lambda: len(ecc.receipts()) == 5)
        assert (ecc.staged("manifest.json"), ecc.commits(ENTITY)) == ([], 0)
    ecc.assert_becomes_current()
    assert ecc.reads() == 6
    assert ecc.staged() == []
    columns = ecc.assert_registered(ENTITY)
    assert [columns[name] for name in ("amount", "posted", "changed", "scan")] == [
        "decimal(23,2)",
        "date",
        "timestamp",
        "binary",
    ]

    logins = hana.count("logins")
    assert pulling.check() == [], "a snapshot is due once a day"
    assert hana.count("logins") == logins


def test_no_more_workers_are_in_hana_at_once_than_the_cap(pulling, new_ledger, hana):
    ecc = new_ledger(pulling, 600)
    chunks = pulling.plan()
    with hana.stalling(READS_A_CHUNK, fetches=len(chunks)):
        pulling.send_chunks(chunks)
        eventually("three workers to read", lambda: ecc.reads() >= 3)
        time.sleep(2)
        assert ecc.reads() == 3
    ecc.assert_becomes_current()


def test_a_later_snapshot_shows_all_its_changes_in_one_commit(pulling, new_ledger, hana):
    ecc = new_ledger(pulling, 300)
    assert pulling.check() == [ecc.subject]
    ecc.assert_becomes_current()
    before = dict(ecc.model)
    ecc.delete(range(0, 300, 3))
    ecc.insert([*range(0, 300, 6), *range(300, 350)], version=1)
    after, ecc.model = ecc.model, before

    with hana.stalling(READS_A_CHUNK):
        assert pulling.invoke("consolidate", {"source": ecc.name, "entity": ENTITY}) == {"queued": [ecc.subject]}
        eventually("all chunks but one", lambda: len(ecc.receipts()) == 2)
        ecc.assert_current()
    ecc.model = after
    ecc.assert_becomes_current(commits=2)


def test_the_chunk_of_a_killed_worker_is_read_again(pulling, new_ledger, hana):
    ecc = new_ledger(pulling, 300)
    first, *others = pulling.plan()
    pulling.send_chunks(others)
    eventually("the other chunks", lambda: len(ecc.receipts()) == 2 and not pulling.backlog("ExtractQueue"))
    with hana.stalling(READS_A_CHUNK), hiding_chunks_for(pulling, 7), pulling.reconfigured("extract-worker", Timeout=5):
        pulling.send_chunks([first])
        # The fetch is never answered, so Lambda ends its worker.
        ecc.assert_becomes_current()
    assert f"{pulling.name}-extract-worker: Task timed out" in pulling.aws.log.read_text()
    assert ecc.reads() >= 4


def test_a_chunk_that_is_delivered_twice_counts_once(pulling, new_ledger, hana):
    ecc = new_ledger(pulling, 300)
    first, *others = pulling.plan()
    ecc.read_twice_at_once(first)
    assert (ecc.reads(), len(ecc.receipts())) == (2, 1)

    # It comes again while its run is open, and after that.
    assert pulling.invoke("extract-worker", batch_of(first)) == DONE
    pulling.send_chunks(others)
    ecc.assert_becomes_current()
    pulling.send_chunks([first, *others])
    ecc.assert_becomes_current()
    assert ecc.reads() == 4


def test_a_connection_that_is_cut_in_mid_fetch_loses_and_doubles_no_row(pulling, new_ledger, hana):
    ecc = new_ledger(pulling, 300)
    hana.tell(f"cut 2 {READS_A_CHUNK}")
    pulling.check()
    ecc.assert_becomes_current()
    assert ecc.reads() == 4


def test_a_worker_near_its_deadline_hands_on_the_rest_of_its_chunk(pulling, new_ledger, hana):
    ecc = new_ledger(pulling, 400, "chunk_size = 1000")
    # A worker looks at the clock after each batch. With these values and little memory, the chunk has several.
    ecc.update("remark", "x" * 5000)
    [chunk] = pulling.plan()
    timeout = 20
    with pulling.unpolled("ExtractWorker"), pulling.reconfigured("extract-worker", Timeout=timeout, MemorySize=128):
        with ThreadPoolExecutor() as pool:
            with hana.stalling(READS_A_CHUNK):
                worker = pool.submit(pulling.invoke, "extract-worker", batch_of(chunk))
                hana.wait_for_stall()
                time.sleep(0.9 * timeout)
            assert worker.result() == DONE
        [rest] = pulling.take("ExtractQueue")
    assert json.loads(rest)["piece"] == {"chunk": 0, "part": 1}
    assert (ecc.receipts(), ecc.staged("manifest.json")) == (["0-0.json"], [])
    assert ROW_MARK not in rest

    pulling.send_chunks([rest])
    ecc.assert_becomes_current()
    assert ecc.reads() == 2
