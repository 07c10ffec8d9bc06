"""validate.py SCHEMA FILE...: checks pipelines against the schema, as an editor would."""

import json
import re
import sys
from pathlib import Path

import jsonschema
import yaml


class Loader(yaml.SafeLoader):
    """PyYAML reads YAML 1.1, in which 1e-7 is text."""


def check(schema: Path, files: list[Path]) -> None:
    Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"\d+e-?\d+$"), "0123456789")
    for file in files:
        jsonschema.validate(
            yaml.load(
                re.sub(r"!(replace|range|glob|each|log|uniform|int)\b", "", file.read_text()),
                Loader,
            ),
            json.loads(schema.read_text()),
        )


if __name__ == "__main__":
    check(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
