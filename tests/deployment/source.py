"""A made-up bc2adls source in a deployed stack, with a naive model of what its tables must hold."""

import json
import uuid
from decimal import Decimal

import polars as pl
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder
from emulator import eventually

CUSTOMER, VENDOR = "Customer-18", "Vendor-23"
# Every row holds this, and no log may.
ROW_MARK = "Confidential"
COLUMNS = {
    "No-1": "Int32",
    "Name-2": "String",
    "Balance-3": "Decimal",
    "timestamp-0": "Int64",
    "systemId-2000000000": "Guid",
    "SystemCreatedAt-2000000001": "DateTime",
    "$Company": "String",
}


def table_name(entity):
    return entity.lower().replace("-", "_")


class Tables:
    """What the lake and Glue have of a source."""

    def __init__(self, stack, name):
        self.stack, self.name = stack, name
        self.lake = stack.parameters.get("LakePrefix", "lake")

    def upload_config(self, *section):
        """Uploads an erplake.toml with only this source."""
        top = [f'lake = "{self.lake}"', f'glue_database = "{self.stack.name}"', f"[sources.{self.name}]"]
        self.stack.put("erplake.toml", "\n".join([*top, *section]))

    def table_url(self, entity):
        return f"s3://{self.stack.bucket}/{self.lake}/data/{self.name}/{table_name(entity)}"

    def commits(self, entity):
        keys = self.stack.keys(f"{self.lake}/data/{self.name}/{table_name(entity)}/_delta_log/")
        return sum(key.endswith(".json") for key in keys)

    def table(self, entity):
        return DeltaTable(self.table_url(entity))

    def glue_table(self, entity):
        glue = self.stack.aws.client("glue")
        return glue.get_table(DatabaseName=self.stack.name, Name=f"{self.name}_{table_name(entity)}")["Table"]

    def assert_registered(self, entity):
        """Glue has the table as Athena needs it, with the Delta log's columns. Returns those."""
        table = self.glue_table(entity)
        storage = table["StorageDescriptor"]
        assert (table["TableType"], table["Parameters"]["spark.sql.sources.provider"]) == ("EXTERNAL_TABLE", "delta")
        assert storage["Location"].rstrip("/") == self.table_url(entity)
        assert storage["SerdeInfo"]["Parameters"]["path"].rstrip("/") == self.table_url(entity)
        hive = {"integer": "int", "long": "bigint"}
        fields = json.loads(self.table(entity).schema().to_json())["fields"]
        columns = [(column["Name"], column["Type"]) for column in storage["Columns"]]
        assert columns == [(field["name"], hive.get(field["type"], field["type"])) for field in fields]
        return dict(columns)


class Source(Tables):
    def __init__(self, stack, name, bucket=None):
        super().__init__(stack, name)
        self.bucket = bucket or stack.bucket
        self.folder = f"{stack.parameters.get('SourcePrefix', 'exports')}/{name}"
        self.columns = dict(COLUMNS)
        self.row_version = 0
        self.model = {CUSTOMER: {}, VENDOR: {}}

    def configure(self, *settings):
        location = self.folder if self.bucket == self.stack.bucket else f"s3://{self.bucket}/{self.folder}"
        self.upload_config('type = "bc2adls"', f'location = "{location}"', *settings)

    def put(self, path, body):
        key = f"{self.folder}/{path}"
        self.stack.s3.put_object(Bucket=self.bucket, Key=key, Body=body)
        return key

    def export_schema(self):
        attributes = [{"name": name, "dataFormat": kind} for name, kind in self.columns.items()]
        for entity in self.model:
            definition = {"entityName": entity, "hasAttributes": attributes}
            self.put(f"{entity}.cdm.json", json.dumps({"definitions": [definition]}))
        entities = [{"entityName": entity, "entityPath": f"{entity}.cdm.json/{entity}"} for entity in self.model]
        self.put("deltas.manifest.cdm.json", json.dumps({"entities": entities}))

    def change(self, entity, upsert=(), delete=()):
        """Changes rows in the model, and returns the lines that the exporter would write for that."""
        lines = []
        for number, deleted in [(number, False) for number in upsert] + [(number, True) for number in delete]:
            self.row_version += 1
            name, balance = f"{ROW_MARK} {self.row_version}", Decimal(self.row_version) / 4
            if deleted:
                self.model[entity].pop(number)
            else:
                self.model[entity][number] = (name, balance)
            created = "" if deleted else "2025-03-03T08:15:02.120Z"
            added = ',"Leeds"' * (len(self.columns) - len(COLUMNS))
            system_id = f'"{{{uuid.UUID(int=number + 1)}}}"'
            lines.append(f'{number},"{name}",{balance},{self.row_version},{system_id},{created},"Example"{added}')
        return lines

    def deliver(self, entity, lines, file=None):
        text = "\r\n".join([",".join(self.columns), *lines, ""])
        return self.put(f"deltas/{entity}/{file or uuid.uuid4()}.csv", text)

    def export(self, entity, upsert=(), delete=()):
        return self.deliver(entity, self.change(entity, upsert, delete))

    def deltas(self):
        return self.stack.keys(f"{self.folder}/deltas/", self.bucket)

    def query(self, entity, columns):
        result = QueryBuilder().register("t", self.table(entity)).execute(f"SELECT {columns} FROM t ORDER BY no_1")
        return [tuple(row.values()) for row in pa.table(result.read_all()).to_pylist()]

    def rows(self, entity):
        return self.query(entity, "no_1, name_2, balance_3") if self.commits(entity) else None

    def expected(self, entity):
        return [(number, *values) for number, values in sorted(self.model[entity].items())]

    def assert_current(self, entity):
        """Both readers find the model's rows."""
        assert self.rows(entity) == self.expected(entity)
        frame = pl.scan_delta(self.table_url(entity), credential_provider=None)
        assert frame.select("no_1", "name_2", "balance_3").sort("no_1").collect().rows() == self.expected(entity)

    def assert_becomes_current(self, entity):
        eventually(f"{self.name}.{entity} to follow its exports", lambda: self.rows(entity) == self.expected(entity))
        self.stack.settle()
        self.assert_current(entity)
