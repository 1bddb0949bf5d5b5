"""Without storage events, check-for-delta finds what is pending, and only that."""

import pytest
from source import CUSTOMER, VENDOR
from stack import NEVER, FunctionError, Stack


def test_with_events_off_the_schedule_finds_the_exports(aws, new_source):
    stack = Stack(aws, "scheduled", Schedule=NEVER, StorageEvents="false")
    bc = new_source(stack)
    bc.export(CUSTOMER, upsert=range(20))
    bc.export(VENDOR, upsert=range(5))
    bc.export(VENDOR, delete=[3])
    stack.fire_schedule()
    for entity in (CUSTOMER, VENDOR):
        bc.assert_becomes_current(entity)
        bc.assert_registered(entity)
    assert stack.invocations("export-finished") == 0


def test_a_check_queues_only_entities_with_new_input(quiet, new_source):
    bc = new_source(quiet)
    bc.export(CUSTOMER, upsert=[1])
    bc.export(VENDOR, upsert=[1])
    assert quiet.check() == [f"{bc.name}.{CUSTOMER}", f"{bc.name}.{VENDOR}"]

    runs = quiet.invocations("consolidate")
    assert quiet.check() == []
    assert quiet.invocations("consolidate") == runs

    bc.export(VENDOR, upsert=[2])
    assert quiet.check() == [f"{bc.name}.{VENDOR}"]
    bc.assert_current(VENDOR)


def test_an_entity_with_its_own_schedule_waits_for_its_turn(quiet, new_source):
    bc = new_source(quiet)
    bc.configure(f"[sources.{bc.name}.entities.{VENDOR}]", 'schedule = "1000d"')
    for expected in ([CUSTOMER, VENDOR], [CUSTOMER]):
        bc.export(CUSTOMER, upsert=[1])
        bc.export(VENDOR, upsert=[1])
        assert quiet.check() == [f"{bc.name}.{entity}" for entity in expected]


def test_a_source_outside_the_granted_prefix_is_denied_and_holds_up_no_other(quiet, new_source):
    bc = new_source(quiet)
    bc.export(CUSTOMER, upsert=[1])
    quiet.put("ungranted/deltas.manifest.cdm.json", '{"entities": []}')
    bc.configure("[sources.aside]", 'type = "bc2adls"', 'location = "ungranted"')
    with pytest.raises(FunctionError, match="ungranted/.*AccessDenied"):
        quiet.invoke("check-for-delta", {})
    bc.assert_becomes_current(CUSTOMER)


def test_an_unusable_name_in_one_folder_does_not_make_all_entities_pending(quiet, new_source):
    bc = new_source(quiet)
    # Enough for the source to be listed as a whole.
    bc.model |= {f"Other-{number}": {} for number in range(4)}
    bc.export_schema()
    assert len(quiet.check()) == 6
    bc.put(f"deltas/{VENDOR}//odd.csv", "")
    assert quiet.check() == [f"{bc.name}.{VENDOR}"]


def test_missing_settings_are_named(quiet):
    quiet.s3.delete_object(Bucket=quiet.bucket, Key="erplake.toml")
    with pytest.raises(FunctionError, match=f"s3://{quiet.bucket}/erplake.toml"):
        quiet.invoke("check-for-delta", {})
