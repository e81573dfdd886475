"""Print pip constraints that hold each dependency at the lowest version that it may have."""

import re
import sys
import tomllib
from pathlib import Path

DEVELOPMENT = ("test", "dev")

project = tomllib.loads(Path(__file__).parents[1].joinpath("pyproject.toml").read_text())["project"]
extras = [
    each for name, each in project["optional-dependencies"].items() if name not in DEVELOPMENT
]
for requirement in sorted(set(project["dependencies"]).union(*extras)):
    if bounded := re.match(r"([\w.-]+)(?:\[.*\])?\s*>=\s*([\w.]+)", requirement):
        print(f"{bounded[1]}=={bounded[2]}")
    elif not requirement.startswith(f"{project['name']}["):
        sys.exit(f"{requirement} needs a lower bound, written first.")
