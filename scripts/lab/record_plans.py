"""Records what a real engine says about the casebook, into tests/recorded, for the judge's tests to replay."""

import json
from typing import Any

import casebook
from harness import PROJECT, Lab, open_lab

PROBE, CODE = ["-refresh-only"], ["-refresh=false"]
PLANS: dict[casebook.Stage, dict[str, list[str]]] = {
    "untouched": {"clean-probe": PROBE, "clean-code": CODE, "clean-explain": []},
    "edited": {"probe": PROBE, "code": CODE, "explain": []},
    "absorbed": {"absorbed-probe": PROBE, "absorbed-code": CODE, "absorbed-explain": []},
}
STATES: dict[casebook.Stage, str] = {"untouched": "state", "absorbed": "absorbed-state"}


def save(lab: Lab, name: str, document: Any) -> None:
    text = json.dumps(document, separators=(",", ":"))
    text = text.replace(str(lab.root), ".").replace(lab.env["AWS_ENDPOINT_URL"], "http://127.0.0.1:5000")
    file = PROJECT / "tests" / "recorded" / lab.engine / f"{name}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text + "\n")


def without_prose(schema: Any) -> Any:
    """An attribute that is itself named `description` stays: its entry is an object, or a type's name."""
    if not isinstance(schema, dict):
        return schema
    return {
        key: value if key == "type" and not isinstance(value, dict) else without_prose(value)
        for key, value in schema.items()
        if not (key in ("description", "description_kind") and isinstance(value, str))
    }


def schema_in_use(lab: Lab, state: Any) -> Any:
    types = {resource["type"] for resource in state["resources"]}
    schema = json.loads(lab.run(lab.engine, "providers", "schema", "-json"))
    for address, provider in schema["provider_schemas"].items():
        schema["provider_schemas"][address] = {
            section: {
                name: without_prose(entry) for name, entry in provider[section].items() if name in types
            }
            for section in ("resource_schemas", "data_source_schemas")
        }
    return schema


def record(lab: Lab) -> None:
    for stage in casebook.play(lab):
        if stage in STATES:
            state = json.loads(lab.run(lab.engine, "state", "pull"))
            save(lab, STATES[stage], state)
        for name, flags in PLANS[stage].items():
            save(lab, name, lab.plan(*flags))
    save(lab, "schema", schema_in_use(lab, state))


if __name__ == "__main__":
    for engine in casebook.chosen_engines("scripts/record-plans", __doc__):
        with open_lab(engine) as opened:
            record(opened)
