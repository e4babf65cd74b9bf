"""Reads a SARIF log, once it has passed SARIF's schema and GitHub's further rules."""

import json
import re
from functools import cache

import jsonschema
from building import TESTS

# `make test` installs it.
_PACKAGE = TESTS.parent / "node_modules" / "@microsoft" / "sarif-multitool-ts"
_LINK = re.compile(r"\\.|\]\((\d+)\)")


@cache
def validator():
    schema = json.loads((_PACKAGE / "assets" / "sarif-2.1.0.schema.json").read_text())
    kind = jsonschema.validators.validator_for(schema)
    return kind(schema, format_checker=kind.FORMAT_CHECKER)


def run_in(text):
    log = json.loads(text)
    validator().validate(log)
    (run,) = log["runs"]
    rules = run["tool"]["driver"]["rules"]
    assert all(
        e[key]["text"] for e in rules for key in ("shortDescription", "fullDescription", "help")
    )
    for result in run["results"]:
        assert rules[result["ruleIndex"]]["id"] == result["ruleId"]
        assert place(result)[0]
        linked = {int(each) for each in _LINK.findall(result["message"]["text"]) if each}
        assert linked <= {each["id"] for each in result.get("relatedLocations", ())}
    assert len(set(fingerprints(run))) == len(run["results"])
    return run


def place(subject):
    """The file and the line of a result or of a location."""
    physical = subject.get("locations", [subject])[0]["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical["region"]["startLine"]


def fingerprints(run):
    return [each["partialFingerprints"]["primaryLocationLineHash"] for each in run["results"]]
