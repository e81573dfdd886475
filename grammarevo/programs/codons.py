"""The program that a caller's own codons give."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from grammarevo.errors import InputError, whole_number
from grammarevo.grammar import Grammar
from grammarevo.programs.arguments import checked, generator
from grammarevo.programs.layout import layout_of
from grammarevo.programs.limits import ENDLESS
from grammarevo.programs.mapper import BY_MODULO, BY_PROBABILITY, Codons, grow, whole_programs
from grammarevo.programs.model import base_model
from grammarevo.programs.tree import Tree, trees


def map_codons(
    grammar: Grammar,
    codons: Sequence[float],
    *,
    seed: int | None = None,
    wraps: int | None = None,
    max_size: int | None = None,
    max_depth: int | None = None,
) -> Tree:
    """The derivation that codons give: real ones by probability, whole ones by modulo.

    When real codons run out, fresh ones are drawn; whole ones are read again. It is an error if
    the program overruns `wraps` or a limit.
    """
    model = base_model(layout_of(checked(grammar)), max_size, max_depth)
    whole = len(codons) > 0 and all(isinstance(codon, Integral) for codon in codons)
    for place, codon in enumerate(codons):
        if not isinstance(codon, int | float | np.number) or not 0 <= codon <= (
            2**53 if whole else 1
        ):
            raise InputError(
                f"Codon {place} is {codon!r}. Codons are all whole numbers from 0, "
                "or all real numbers from 0 to 1."
            )
    genotype = Codons(
        np.array(codons, np.float64).reshape(1, 1, len(codons)),
        BY_MODULO if whole else BY_PROBABILITY,
        ENDLESS if wraps is None else whole_number("wraps", wraps, 0, ENDLESS),
    )
    program = grow(model, whole_programs(model, 1), generator(seed), genotype, masked=False)
    if not program.sizes[0]:
        limits = {"max_size": model.limits.max_size, "max_depth": max_depth, "wraps": wraps}
        named = ", ".join(f"{name}={limit}" for name, limit in limits.items() if limit is not None)
        raise InputError(f"These codons give no complete program within {named}.")
    return trees(program)[0]
