"""Seeded ERP exports: a first load, then change sets of four shapes."""

import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import numpy.typing as npt
import polars as pl

DAY_MS = 86_400_000
START_MS = 1_577_836_800_000  # 2020-01-01
WORDS = [
    "Invoice",
    "Payment",
    "Freight",
    "Müller",
    "Rückstellung",
    "東京",
    "Accrual",
    "Refund",
    "Bolt",
    "Valve",
    "Société",
    "Rent",
]


@dataclass(frozen=True)
class Changes:
    """Row numbers, each with the version that it gets and whether that version is a delete."""

    ids: npt.NDArray[np.int64]
    versions: npt.NDArray[np.int64]
    deleted: npt.NDArray[np.bool_]


def steps(rows: int, seed: int, sizes: list[tuple[str, int, float]] | None = None) -> Iterator[tuple[str, Changes]]:
    """Each change set is 70% updates (some keys twice), 20% inserts and 10% deletes.

    `sizes` has for each its name, its count of changes, and the share of the newest rows that they fall on.
    """
    rng = np.random.default_rng(seed)
    yield "initial", Changes(np.arange(rows), np.arange(rows) + 1, np.zeros(rows, bool))
    next_id, version = rows, rows + 1
    for name, count, span in sizes or [
        ("trickle", 100, 1.0),
        ("recent", rows // 100, 0.03),
        ("scattered", rows // 100, 1.0),
        ("heavy", rows // 4, 1.0),
    ]:
        inserts, deletes = count // 5, count // 10
        touched = rng.integers(int(next_id * (1 - span)), next_id, count - inserts)
        ids = np.concatenate([np.arange(next_id, next_id + inserts), touched])
        yield name, Changes(ids, np.arange(count) + version, np.arange(count) >= count - deletes)
        next_id, version = next_id + inserts, version + count


def noise(column: str, salt: int, below: int) -> pl.Expr:
    return (pl.col(column).hash(salt) % below).cast(pl.Int64)


def code(column: str, salt: int, below: int, width: int) -> pl.Expr:
    return noise(column, salt, below).cast(pl.String).str.zfill(width)


def pick(column: str, salt: int, values: list[str]) -> pl.Expr:
    return pl.lit(pl.Series(values)).gather(noise(column, salt, len(values)))


def amount(salt: int) -> pl.Expr:
    return pl.format("{}.{}", noise("version", salt, 200_000) - 100_000, code("version", salt + 1, 100, 2))


def text(salt: int) -> pl.Expr:
    return pl.format(
        "{} {} {}", pick("version", salt, WORDS), pick("id", salt + 1, WORDS), noise("id", salt + 2, 10**5)
    )


def frame(changes: Changes) -> pl.DataFrame:
    return pl.DataFrame({"id": changes.ids, "version": changes.versions, "deleted": changes.deleted})


class BusinessCentral:
    """G/L entries as bc2adls writes them: 28 columns of CSV, keyed by a random GUID and the company."""

    name, entity = "bc", "GLEntry-17"
    key: ClassVar[list[str]] = ["$Company", "systemId-2000000000"]
    order = "timestamp-0"
    config = 'type = "bc2adls"'

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def columns(self) -> list[tuple[str, str, pl.Expr, str | None]]:
        """Name, CDM format, the text of a live row, and the text of a delete (None: the same)."""
        s = self.seed * 1000

        def quoted(value: pl.Expr) -> pl.Expr:
            return pl.format('"{}"', value)

        def guid(column: str, salt: int, below: int = 2**62) -> pl.Expr:
            number = noise(column, salt, below)
            digits = pl.concat_str(
                number.hash(1).cast(pl.String).str.zfill(20), number.hash(2).cast(pl.String).str.zfill(20)
            )
            parts = [digits.str.slice(at, size) for at, size in [(2, 8), (10, 4), (14, 4), (22, 4), (26, 12)]]
            return pl.concat_str(pl.lit('"{'), pl.concat_str(parts, separator="-"), pl.lit('}"'))

        def moment(column: str, form: str) -> pl.Expr:
            return (pl.col(column) * 30_017 + START_MS).cast(pl.Datetime("ms")).dt.strftime(form)

        instant, nobody = "%Y-%m-%dT%H:%M:%S%.3fZ", '"{00000000-0000-0000-0000-000000000000}"'
        escaped = pick("version", s + 9, [""] * 30 + [' 3\\" pipe, steel', " C:\\\\in"])
        return [
            ("EntryNo-1", "Int32", pl.col("id") + 1, "0"),
            ("GLAccountNo-3", "String", quoted(code("id", s + 1, 400, 6)), '""'),
            ("PostingDate-4", "Date", moment("id", "%Y-%m-%d"), ""),
            ("DocumentType-5", "String", pick("id", s + 2, [" ", "Payment", "Invoice", "Credit Memo"]), " "),
            ("DocumentNo-6", "String", pl.format('"DOC{}"', pl.col("id") // 4), '""'),
            ("Description-7", "String", quoted(text(s + 3) + escaped), '""'),
            ("BalAccountNo-10", "String", quoted(code("id", s + 10, 50, 6)), '""'),
            ("Amount-17", "Decimal", amount(s + 11), "0"),
            ("GlobalDimension1Code-23", "String", quoted(pick("version", s + 13, ["", "SALES", "ADM", "PROD"])), '""'),
            ("GlobalDimension2Code-24", "String", quoted(code("id", s + 14, 30, 3)), '""'),
            ("UserID-27", "String", pl.format('"USER{}"', noise("id", s + 15, 40)), '""'),
            ("SourceCode-28", "String", quoted(pick("id", s + 16, ["SALES", "PURCHASES", "GENJNL"])), '""'),
            ("SystemCreatedEntry-29", "Boolean", noise("id", s + 17, 2) == 0, "false"),
            ("Quantity-42", "Decimal", noise("id", s + 18, 20), "0"),
            (
                "VATAmount-43",
                "Decimal",
                pl.when(noise("id", s + 19, 4) == 0).then(amount(s + 20)).otherwise(pl.lit("0")),
                "0",
            ),
            ("TransactionNo-52", "Int32", pl.col("id") // 4, "0"),
            ("DebitAmount-53", "Decimal", amount(s + 22), "0"),
            ("DocumentDate-55", "Date", moment("id", "%Y-%m-%d"), ""),
            ("ExternalDocumentNo-56", "String", quoted(code("id", s + 24, 10**7, 10)), '""'),
            ("SourceNo-58", "String", quoted(code("id", s + 25, 20_000, 6)), '""'),
            ("DimensionSetID-480", "Int32", noise("version", s + 26, 900), "0"),
            ("timestamp-0", "Int64", pl.col("version"), None),
            ("systemId-2000000000", "Guid", guid("id", s + 27), None),
            ("SystemCreatedAt-2000000001", "DateTime", moment("id", instant), ""),
            ("SystemCreatedBy-2000000002", "Guid", guid("id", s + 28, 40), nobody),
            ("SystemModifiedAt-2000000003", "DateTime", moment("version", instant), ""),
            ("SystemModifiedBy-2000000004", "Guid", guid("version", s + 29, 40), nobody),
            ("$Company", "String", quoted(pick("id", s + 30, ["Acme Ltd.", "Acme GmbH", "Acme Inc."])), None),
        ]

    def write(self, changes: Changes, root: Path, step: int) -> None:
        self._write_metadata(root)
        cells = [
            (
                live.cast(pl.String)
                if gone is None
                else pl.when("deleted").then(pl.lit(gone)).otherwise(live.cast(pl.String))
            ).alias(name)
            for name, _, live, gone in self.columns()
        ]
        folder = root / "deltas" / self.entity
        folder.mkdir(parents=True, exist_ok=True)
        for (deleted,), part in frame(changes).group_by("deleted"):
            name = uuid.uuid5(uuid.NAMESPACE_OID, f"{self.seed}/{step}/{deleted}")
            with open(folder / f"{name}.csv", "wb") as file:
                for n, rows in enumerate(part.iter_slices(250_000)):
                    rows.select(cells).write_csv(
                        file, include_header=n == 0, quote_style="never", line_terminator="\r\n"
                    )

    def _write_metadata(self, root: Path) -> None:
        def display(name: str) -> str:
            return {"systemId-2000000000": "$systemId"}.get(name, name.rsplit("-", 1)[0])

        scale = [{"traitReference": "is.dataFormat.numeric.shaped", "arguments": [{"name": "scale", "value": "5"}]}]
        attributes = [
            {
                "name": name,
                "dataFormat": form,
                "appliedTraits": scale if form == "Decimal" else [],
                "displayName": display(name),
            }
            | ({"isPrimaryKey": True} if name == "EntryNo-1" else {})
            for name, form, _, _ in self.columns()
        ]
        dialect = {"columnHeaders": "true", "delimiter": ",", "escape": "\\", "encoding": "utf-8", "quote": '"'}
        trait = {
            "traitReference": "is.partition.format.CSV",
            "arguments": [{"name": k, "value": v} for k, v in dialect.items()],
        }
        pattern = {
            "name": self.entity,
            "rootLocation": f"deltas/{self.entity}",
            "globPattern": "/*.csv",
            "exhibitsTraits": [trait],
        }
        entry = {
            "type": "LocalEntity",
            "entityName": self.entity,
            "entityPath": f"{self.entity}.cdm.json/{self.entity}",
            "dataPartitionPatterns": [pattern],
        }
        head = {"jsonSchemaSemanticVersion": "1.0.0", "imports": [{"corpusPath": "cdm:/foundations.cdm.json"}]}
        root.mkdir(parents=True, exist_ok=True)
        (root / f"{self.entity}.cdm.json").write_text(
            json.dumps(
                head
                | {
                    "definitions": [
                        {"entityName": self.entity, "displayName": "G/L Entry", "hasAttributes": attributes}
                    ]
                }
            )
        )
        (root / "deltas.manifest.cdm.json").write_text(
            json.dumps(head | {"manifestName": "deltas-manifest", "entities": [entry]})
        )


class ReplicationFlow:
    """Journal items as an SAP replication flow writes them: 40 columns of Parquet, with a five-part key."""

    name, entity = "sap", "ACDOCA"
    key: ClassVar[list[str]] = ["RCLNT", "RBUKRS", "GJAHR", "BELNR", "DOCLN"]
    order = "__sequence_number"
    config = f'type = "sap-replication-flow"\n[sources.erp.entities.ACDOCA]\nkey = {json.dumps(key)}'

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def write(self, changes: Changes, root: Path, step: int) -> None:
        s = self.seed * 1000
        posted = (pl.col("id") * 30_017 + START_MS).cast(pl.Datetime("ms"))
        key = {
            "RCLNT": pl.lit("100"),
            "RBUKRS": pick("document", s, ["1000", "1010", "2000", "3000"]),
            "GJAHR": (pl.col("document") * 120_068 + START_MS).cast(pl.Datetime("ms")).dt.strftime("%Y"),
            "BELNR": pl.col("document").cast(pl.String).str.zfill(10),
            "DOCLN": (pl.col("id") % 4 + 1).cast(pl.String).str.zfill(6),
        }
        values = {
            "BUDAT": posted.dt.strftime("%Y%m%d"),
            "SGTXT": text(s + 1),
            "AWREF": code("document", s + 4, 10**9, 10),
        }
        values |= {
            f"CODE{n:02}": code("version" if n % 4 == 0 else "id", s + 10 + n, 3 ** (n % 8 + 1), 4 + n % 7)
            for n in range(18)
        }
        values |= {f"FLAG{n}": pick("id", s + 30 + n, [""] * 9 + ["X"]) for n in range(8)}
        values |= {
            name: amount(s + 40 + 2 * n).cast(pl.Decimal(23, 2))
            for n, name in enumerate(["HSL", "KSL", "TSL", "WSL", "OSL"])
        }
        values |= {"BUZEI": (pl.col("id") % 4).cast(pl.Int32)}
        first = step == 0
        transport = {
            "__operation_type": pl.lit("L") if first else pl.when("deleted").then(pl.lit("X")).otherwise(pl.lit("U")),
            "__sequence_number": (pl.lit(None) if first else pl.col("version")).cast(pl.Decimal(20, 0)),
            "__timestamp": pl.lit((START_MS + (2000 + step) * DAY_MS) * 1000).cast(pl.Datetime("us")),
        }
        cells = key | {name: pl.when(~pl.col("deleted")).then(value) for name, value in values.items()} | transport
        folder = root / self.entity / ("initial" if first else "delta")
        folder.mkdir(parents=True, exist_ok=True)
        for n, rows in enumerate(frame(changes).with_columns(document=pl.col("id") // 4).iter_slices(250_000)):
            name = uuid.uuid5(uuid.NAMESPACE_OID, f"{self.seed}/{step}/{n}")
            rows.select(**cells).write_parquet(folder / f"part-{name}-01.parquet", compression="snappy")
        if first:
            (folder / "_SUCCESS").touch()


Workload = BusinessCentral | ReplicationFlow
WORKLOADS: dict[str, type[Workload]] = {"bc": BusinessCentral, "sap": ReplicationFlow}
