"""Creating and deleting the stack."""

import pytest
from botocore.exceptions import ClientError
from source import CUSTOMER, Source
from stack import Stack


@pytest.mark.parametrize(
    ("parameters", "complaint"),
    [
        ({"LakePrefix": "erp", "SourcePrefix": "erp"}, "must differ"),
        ({"DownloadPrefix": "lake"}, "must differ"),
        ({"DownloadPrefix": "exports"}, "must differ"),
        ({"LakePrefix": "lake/"}, "without a slash"),
        ({"SourcePrefix": "*"}, "without a slash"),
        ({"SourceBucketArns": "my-exports"}, "must be ARNs"),
        ({"VpcId": "vpc-1"}, "needs SubnetIds"),
    ],
)
def test_parameters_that_cannot_work_are_refused(aws, parameters, complaint):
    with pytest.raises((ClientError, RuntimeError), match=complaint):
        Stack(aws, "refused", **parameters)


def test_tables_outlive_the_stack_and_a_new_one_carries_on(aws):
    first = Stack(aws, "again", StorageEvents="false")
    bc = Source(first, "bc")
    bc.configure()
    bc.export_schema()
    bc.export(CUSTOMER, upsert=range(5))
    call = {"source": "bc", "entity": CUSTOMER}
    first.invoke("consolidate", call)

    formation = aws.client("cloudformation")
    formation.delete_stack(StackName="again")
    formation.get_waiter("stack_delete_complete").wait(
        StackName="again", WaiterConfig={"Delay": 0.1, "MaxAttempts": 600}
    )
    bc.assert_current(CUSTOMER)
    bc.assert_registered(CUSTOMER)

    second = Stack(aws, "again", StorageEvents="false", BucketName=first.bucket, CreateGlueDatabase="false")
    bc.export(CUSTOMER, upsert=[5])
    assert second.invoke("consolidate", call)["inserted"] == 1
    bc.assert_current(CUSTOMER)
