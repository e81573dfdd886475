"""The algorithms, by name. To add one, write its file and add its line here."""

import importlib
from typing import TYPE_CHECKING

from grammarevo.errors import one_of

if TYPE_CHECKING:
    from grammarevo.algorithms.base import Algorithm

ALGORITHMS = {
    "auto": "auto.algorithm.Auto",
    "cdpmbge": "pmbge.ConditionalPmbge",
    "umbge": "pmbge.UnivariatePmbge",
    "transform-eda": "transform_eda.TransformEda",
    "ge": "ge.GrammaticalEvolution",
    "mcge": "ge.MultiChromosomal",
    "gp": "gp.GeneticProgramming",
}
DEFAULT_ALGORITHM = "auto"


def algorithm_named(name: str) -> "type[Algorithm]":
    """The class of an algorithm. It is imported only now, so listing the names is quick."""
    module, title = ALGORITHMS[one_of("algorithm", name, ALGORITHMS)].rsplit(".", 1)
    return getattr(importlib.import_module(f"grammarevo.algorithms.{module}"), title)
