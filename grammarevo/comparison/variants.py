"""Algorithms with their options, to be set side by side."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from grammarevo.errors import InputError
from grammarevo.search.pairs import read_settings
from grammarevo.search.settings import Settings

Algorithms = str | Sequence[Any] | Mapping[str, Mapping[str, Any]]
"""Texts such as "ge", "ge:codons=20,wraps=2" or "short=ge:codons=20"; or keywords by label."""


def read_variants(algorithms: Algorithms, shared: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each variant's label, and its keywords for `solve`. Its own win over the shared ones.

    A shared option that only some of the algorithms have goes to those alone.
    """
    if shared.get("algorithm") is not None:
        raise InputError('Name the algorithms in a list, as in algorithms=["cdpmbge", "ge"].')
    if isinstance(algorithms, Mapping):
        named = [(str(label), dict(own)) for label, own in algorithms.items()]
    else:
        named = [
            _read(each) for each in ([algorithms] if isinstance(algorithms, str) else algorithms)
        ]
    if not named:
        raise InputError("Name at least one algorithm.")
    shared = {name: value for name, value in shared.items() if value is not None}
    shared |= shared.pop("options", {})
    options = [_options_of({**shared, **own}) for _, own in named]
    particular = set().union(*options)
    variants: dict[str, dict[str, Any]] = {}
    for (label, own), known in zip(named, options):
        if label in variants:
            raise InputError(f"{label} is named twice. Tell variants apart by their options.")
        if "seed" in own:
            raise InputError(f"{label} sets its own seed, but every algorithm gets the same seeds.")
        usable = {name: shared[name] for name in shared if name in known or name not in particular}
        variants[label] = usable | own
    return variants


def _read(algorithm: Any) -> tuple[str, dict[str, Any]]:
    if not isinstance(algorithm, str):
        return Settings(algorithm).algorithm_name, {"algorithm": algorithm}
    head, _, options = algorithm.partition(":")
    label, _, name = head.rpartition("=")
    pairs = re.split(r",(?=\s*[\w-]+\s*=)", options) if options else []
    return (label or algorithm).strip(), {**read_settings(pairs), "algorithm": name.strip()}


def _options_of(keywords: Mapping[str, Any]) -> set[str]:
    return set(Settings(keywords.get("algorithm", Settings.algorithm)).algorithm_class.defaults)
