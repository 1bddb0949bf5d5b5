"""A folder of the downloader's config files gives the same files on Lambda as `erplake download` does."""

import json
import os
import re
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from emulator import eventually
from stack import batch_of

LEDGER = ["--table_schema", "FI", "--table", "LEDGER"]
JOBS = [
    [*LEDGER, "--limit_mode", "records", "--limit_num", "100", "--group", "COMPANY"],
    ["--query", "SELECT DOCUMENT, AMOUNT, POSTED FROM FI.LEDGER WHERE DOCUMENT < 0 ORDER BY DOCUMENT"],
]


def comparable(files):
    """Each file's name without its times, its compression, its columns and its rows."""

    def read(name, content):
        file = pq.ParquetFile(pa.BufferReader(content))
        compression = file.metadata.row_group(0).column(0).compression
        return (
            re.sub(r"\d{20}", "TIME", name),
            compression,
            file.schema_arrow.remove_metadata(),
            file.read().to_pylist(),
        )

    # A chunk's second attempt has a later time than the next chunk, so the rows give the order.
    return sorted((read(*file) for file in files.items()), key=lambda file: (file[0], file[-1][0]["DOCUMENT"]))


@pytest.mark.parametrize("further_bucket", [None, "further-downloads"])
def test_scheduled_downloads_equal_those_of_the_command(pulling, new_ledger, hana, cli, tmp_path, further_bucket):
    ecc = new_ledger(pulling, 250)
    bucket, folder = further_bucket or pulling.bucket, f"downloads/{ecc.name}/"

    def run(*arguments):
        subprocess.run([cli, *arguments], cwd=tmp_path, env=os.environ | hana.environment, check=True)

    def downloaded():
        keys = pulling.keys(folder, bucket)
        return {key.removeprefix(folder): pulling.s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys}

    for job in JOBS:
        run("configure", "--config_dir", "configs", "--download_dir", tmp_path / "files", *job)
    run("download", "--config_dir", "configs")
    expected = comparable({file.name: file.read_bytes() for file in (tmp_path / "files").iterdir()})
    assert [len(rows) for *_, rows in expected] == [100, 100, 25, 25, 50]

    # Either the config files name a bucket, or the source's `target` takes the place of their folder on a disk.
    source = ['type = "hana-download"', f'location = "exports/{ecc.name}"', f'secret = "{ecc.secret}"']
    ecc.upload_config(*source, *([] if further_bucket else [f'target = "{folder}"']))
    elsewhere = {"download_dir": f"s3://{bucket}/{folder}", "download_mode": "S3"} if further_bucket else {}
    for file in (tmp_path / "configs").iterdir():
        jobs = json.loads(file.read_text())
        pulling.put(f"exports/{ecc.name}/{file.name}", json.dumps([job | elsewhere for job in jobs]))

    assert pulling.check() == [f"{ecc.name}.downloads"]
    eventually("the run to be closed", lambda: not ecc.staged("/plan.json"))
    first = downloaded()
    assert comparable(first) == expected

    # A later run's files take the place of these. A chunk that two workers have read leaves one file.
    with pulling.unpolled("ExtractWorker"):
        pulling.invoke("consolidate", {"source": ecc.name})
        [plan] = pulling.take("ExtractQueue")
        pulling.invoke("extract-worker", batch_of(plan))
        chunk, *others = pulling.take("ExtractQueue")
    ecc.read_twice_at_once(chunk)
    assert len(downloaded()) == len(first) + 1
    pulling.send_chunks(others)
    eventually("the run to be closed", lambda: not ecc.staged("/plan.json"))
    second = downloaded()
    assert comparable(second) == expected
    assert not first.keys() & second.keys()
