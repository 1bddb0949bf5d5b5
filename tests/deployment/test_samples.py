"""Each sample under events/, given to its function as it is but for the names of the bucket and the source."""

import json

import pytest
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
SAMPLES = sorted(path.relative_to(ROOT / "events").as_posix() for path in (ROOT / "events").rglob("*.json"))


@pytest.mark.parametrize("sample", SAMPLES)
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
