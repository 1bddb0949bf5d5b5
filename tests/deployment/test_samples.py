"""Each sample under events/, given to its function as it is but for the names of the bucket and the source."""

import json

import pytest
from ledger import ENTITY
from source import CUSTOMER, VENDOR
from template import ROOT


def failed(*numbers):
    return {"batchItemFailures": [{"itemIdentifier": f"00000000-0000-4000-8000-00000000000{n}"} for n in numbers]}


ONE, BOTH = {"queued": [f"bc.{CUSTOMER}"]}, {"queued": [f"bc.{CUSTOMER}", f"bc.{VENDOR}"]}
COUNTS = {"entity": f"bc.{CUSTOMER}", "inserted": 1, "updated": 0, "deleted": 0, "rows": 1, "queued": []}
ACCEPTED = {
    "statusCode": 202,
    "headers": {"content-type": "application/json"},
    "body": f'{{"queued":["bc.{CUSTOMER}"]}}',
}
# The reply, and the entities that end up current.
EXPECTED = {
    "check-for-delta/schedule.json": (BOTH, [CUSTOMER, VENDOR]),
    "export-finished/eventbridge.json": (ONE, [CUSTOMER]),
    "export-finished/export-manifest.json": (ONE, [CUSTOMER]),
    "export-finished/https.json": (ACCEPTED, [CUSTOMER]),
    "export-finished/s3-notification.json": (ONE, [CUSTOMER]),
    "export-finished/s3-test.json": ({"queued": []}, []),
    "export-finished/sqs.json": (failed(2), [CUSTOMER, VENDOR]),
    "consolidate/all-entities.json": (BOTH, [CUSTOMER, VENDOR]),
    "consolidate/one-entity.json": (COUNTS, [CUSTOMER]),
    # The second message waits behind the first, which is of its group.
    "consolidate/sqs.json": (failed(1, 2), [CUSTOMER]),
}
PLAN, CHUNK = "extract-worker/plan.json", "extract-worker/extract.json"
SAMPLES = sorted(path.relative_to(ROOT / "events").as_posix() for path in (ROOT / "events").rglob("*.json"))


@pytest.mark.parametrize("sample", [sample for sample in SAMPLES if sample not in (PLAN, CHUNK)])
def test_a_sample_has_its_effect(quiet, new_source, sample):
    reply, synced = EXPECTED[sample]
    bc = new_source(quiet)
    bc.export(CUSTOMER, upsert=[1])
    bc.export(VENDOR, upsert=[2])
    quiet.put("lake/staging/copy-job/manifest.json", json.dumps({"version": 1, "source": bc.name, "entity": CUSTOMER}))

    def localised(text):
        for ending in ("/", '"', '\\"', "."):
            text = text.replace(f"bc{ending}", f"{bc.name}{ending}")
        return json.loads(text.replace("my-bucket", quiet.bucket))

    event = localised((ROOT / "events" / sample).read_text())
    assert quiet.invoke(sample.split("/")[0], event) == localised(json.dumps(reply))
    quiet.settle()
    for entity in (CUSTOMER, VENDOR):
        assert bc.rows(entity) == (bc.expected(entity) if entity in synced else None)


def test_the_workers_samples_plan_a_run_and_read_its_chunk(quiet, new_ledger):
    ecc = new_ledger(quiet, 10)

    def deliver(sample, run=""):
        text = (ROOT / "events" / sample).read_text().replace('\\"ecc\\"', f'\\"{ecc.name}\\"')
        event = json.loads(text.replace("00000000-0000-7000-8000-000000000000", run))
        assert quiet.invoke("extract-worker", event) == failed()
        return json.loads(event["Records"][0]["body"])

    with quiet.unpolled("ExtractWorker"):
        deliver(PLAN)
        [queued] = map(json.loads, quiet.take("ExtractQueue"))
    assert deliver(CHUNK, queued["run"]).items() <= queued.items()
    # Events are off, so the manifest waits for the check.
    quiet.settle()
    assert ecc.commits(ENTITY) == 0
    assert quiet.check() == [ecc.subject]
    ecc.assert_current()
