"""What erplake does about entries in Glue that are there already."""

import pytest
from source import CUSTOMER
from stack import FunctionError


def sync(stack, source):
    return stack.invoke("consolidate", {"source": source.name, "entity": CUSTOMER})


def test_an_entry_is_written_only_when_it_differs_and_keeps_what_people_added(quiet, new_source):
    bc, glue = new_source(quiet), quiet.aws.client("glue")
    sync(quiet, bc)
    stored = bc.glue_table(CUSTOMER)
    edited = {key: stored[key] for key in ("Name", "TableType", "StorageDescriptor", "Parameters")}
    edited["Description"], edited["Parameters"]["owner"] = "Who buys", "sales"
    edited["StorageDescriptor"]["Columns"][0]["Comment"] = "Unique"
    edited["StorageDescriptor"]["Parameters"] = {"tier": "gold"}
    glue.update_table(DatabaseName=quiet.name, TableInput=edited)
    version = bc.glue_table(CUSTOMER)["VersionId"]

    bc.export(CUSTOMER, upsert=[1])
    sync(quiet, bc)
    assert bc.glue_table(CUSTOMER)["VersionId"] == version

    bc.columns["City-7"] = "String"
    bc.export_schema()
    sync(quiet, bc)
    table = bc.glue_table(CUSTOMER)
    comments = {column["Name"]: column["Comment"] for column in table["StorageDescriptor"]["Columns"]}
    assert (table["Description"], table["Parameters"]["owner"]) == ("Who buys", "sales")
    assert table["StorageDescriptor"]["Parameters"] == {"tier": "gold"}
    assert (comments["no_1"], comments["city_7"]) == ("Unique", "City-7")


def test_another_tables_entry_is_left_alone_and_the_rows_are_committed(quiet, new_source):
    bc = new_source(quiet)
    foreign = {"Name": f"{bc.name}_customer_18", "StorageDescriptor": {"Location": "s3://elsewhere/customers"}}
    quiet.aws.client("glue").create_table(DatabaseName=quiet.name, TableInput=foreign)
    bc.export(CUSTOMER, upsert=[1])
    with pytest.raises(FunctionError, match="another table, at .*s3://elsewhere/customers"):
        sync(quiet, bc)
    bc.assert_current(CUSTOMER)
    assert bc.glue_table(CUSTOMER)["StorageDescriptor"]["Location"] == "s3://elsewhere/customers"


def test_tables_whose_joined_names_collide_get_an_entry_each(quiet, new_source):
    bc = new_source(quiet)
    flow = f"{bc.name}_customer"
    section = [f"[sources.{flow}]", 'type = "sap-replication-flow"', f'location = "exports/{flow}"']
    bc.configure(*section, 'entities.18.key = ["K"]')
    quiet.put(f"exports/{flow}/18/delta/part-1.csv", "K,__operation_type,__sequence_number\na,I,1\n")
    for _ in range(2):
        sync(quiet, bc)
        quiet.invoke("consolidate", {"source": flow, "entity": "18"})
    tables = quiet.aws.client("glue").get_tables(DatabaseName=quiet.name)["TableList"]
    ours = [table for table in tables if table["Name"].startswith(f"{flow}_18")]
    folders = sorted(table["StorageDescriptor"]["Location"].split("/data/")[1] for table in ours)
    assert folders == [f"{bc.name}/customer_18", f"{flow}/18"]
