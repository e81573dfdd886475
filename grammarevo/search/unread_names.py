"""Names in a problem module that look like options, but have no effect."""

import ast
from collections.abc import Collection
from pathlib import Path

_EVALUATIONS = "Write default_evaluations, or give --evaluations."
_REMEDIES = {
    "evaluations": _EVALUATIONS,
    "max_evaluations": _EVALUATIONS,
    "budget": _EVALUATIONS,
    "generations": f"The budget is counted in programs. {_EVALUATIONS}",
    "population_size": "Give --population.",
    "time_limit": "Give --time for the whole run, or write timeout for one call.",
    **{name: f"Give --{name}." for name in ("population", "seed", "algorithm", "workers", "time")},
}


def unread_options(path: Path, known: Collection[str]) -> tuple[str, ...]:
    """A warning for each such constant. One that the module reads is its own, and gets none."""
    module = ast.parse(path.read_bytes())
    names = (node for node in ast.walk(module) if isinstance(node, ast.Name))
    read = {node.id for node in names if isinstance(node.ctx, ast.Load)}
    remedies = _REMEDIES | {name: f"Write {name}." for name in known}
    warnings = []
    for statement in module.body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Constant(value)) if name not in read:
                if name not in known and name.lower() in remedies:
                    warnings.append(
                        f"{path.name}:{statement.lineno}: warning: {name} = {value!r} has no "
                        f"effect. {remedies[name.lower()]}"
                    )
    return tuple(warnings)
