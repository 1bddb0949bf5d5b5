"""The SAM template as written, as SAM expands it, and with its parameters filled in."""

import json
import logging
import os
import re
from pathlib import Path
from typing import Any
from unittest import mock

from samtranslator.translator.transform import transform  # type: ignore[import-untyped]
from samtranslator.yaml_helper import yaml_parse  # type: ignore[import-untyped]

ROOT = Path(__file__).resolve().parents[2]
TEMPLATE = ROOT / "infra/template.yaml"
FUNCTIONS = ("check-for-delta", "export-finished", "extract-worker", "consolidate")
PSEUDO = {
    "AWS::Partition": "aws",
    "AWS::Region": "us-east-1",
    "AWS::AccountId": "111111111111",
    "AWS::StackName": "erp",
}
ABSENT = object()

# It warns after each transform that nobody has published its timings.
logging.getLogger("samtranslator.metrics").setLevel(logging.ERROR)


class NoManagedPolicies:
    """SAM would otherwise ask IAM for their names."""

    def load(self) -> dict[str, str]:
        return {}


def written() -> Any:
    """With a copy in the place of each YAML alias, as the SAM CLI hands it to CloudFormation."""
    return json.loads(json.dumps(yaml_parse(TEMPLATE.read_text())))


def transformed(code: str = "s3://code") -> Any:
    """Plain CloudFormation, in which each function's code is `<code>/<binary>.zip`."""
    template = written()
    for resource in template["Resources"].values():
        if resource["Type"] == "AWS::Serverless::Function":
            resource["Properties"]["CodeUri"] = f"{code}/{resource['Metadata']['BuildProperties']['Binary']}.zip"
    # SAM takes the partition from the region.
    with mock.patch.dict(os.environ, AWS_DEFAULT_REGION=PSEUDO["AWS::Region"]):
        return transform(template, {}, NoManagedPolicies())


class Resolved:
    """The resources that a stack with these parameters has. References read `<Queue>` and `<Queue.Arn>`."""

    def __init__(self, **parameters: str) -> None:
        self.template = transformed()
        declared = self.template["Parameters"]
        self.values: dict[str, Any] = {**PSEUDO, "AWS::NoValue": ABSENT}
        for name, value in ({name: str(spec["Default"]) for name, spec in declared.items()} | parameters).items():
            self.values[name] = value.split(",") if declared[name]["Type"] == "CommaDelimitedList" else value
        self.present = {name: spec for name, spec in self.template["Resources"].items() if self.applies(spec)}
        self.properties = {name: self.resolve(spec["Properties"]) for name, spec in self.present.items()}
        self.outputs = {
            name: self.resolve(spec["Value"]) for name, spec in self.template["Outputs"].items() if self.applies(spec)
        }

    def __getitem__(self, name: str) -> Any:
        return self.properties[name]

    def of_type(self, kind: str) -> dict[str, Any]:
        return {name: self[name] for name, spec in self.present.items() if spec["Type"] == f"AWS::{kind}"}

    def applies(self, spec: Any) -> bool:
        return "Condition" not in spec or bool(self.resolve({"Condition": spec["Condition"]}))

    def reference(self, name: str) -> Any:
        if name in self.values:
            return self.values[name]
        if name.split(".")[0] not in self.present:
            raise LookupError(f"{name} is used, but does not exist with these parameters")
        return f"<{name}>"

    def resolve(self, node: Any) -> Any:
        match node:
            case list():
                return [item for item in map(self.resolve, node) if item is not ABSENT]
            case {"Ref": name}:
                return self.reference(name)
            case {"Fn::GetAtt": path}:
                return self.reference(path if isinstance(path, str) else ".".join(path))
            case {"Condition": str(name)}:
                return self.resolve(self.template["Conditions"][name])
            case {"Fn::If": [name, then, otherwise]}:
                return self.resolve(then if self.resolve({"Condition": name}) else otherwise)
            case {"Fn::Equals": [left, right]}:
                return self.resolve(left) == self.resolve(right)
            case {"Fn::Not": [operand]}:
                return not self.resolve(operand)
            case {"Fn::And": operands}:
                return all(self.resolve(operands))
            case {"Fn::Or": operands}:
                return any(self.resolve(operands))
            case {"Fn::Select": [index, items]}:
                return self.resolve(items)[index]
            case {"Fn::Join": [separator, items]}:
                return separator.join(self.resolve(items))
            case {"Fn::Split": [separator, text]}:
                return self.resolve(text).split(separator)
            case {"Fn::Sub": str(text)}:
                return self.resolve({"Fn::Sub": [text, {}]})
            case {"Fn::Sub": [text, variables]}:
                own = self.resolve(variables)
                return re.sub(r"\$\{(.+?)\}", lambda name: own.get(name[1]) or self.reference(name[1]), text)
            case dict():
                resolved = {key: self.resolve(value) for key, value in node.items()}
                return {key: value for key, value in resolved.items() if value is not ABSENT}
        return node
