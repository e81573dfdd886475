"""Random programs, with control of their size, and programs from given codons."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from grammarevo.errors import InputError, one_of, whole_number
from grammarevo.grammar import Grammar
from grammarevo.programs.layout import layout_of
from grammarevo.programs.limits import ENDLESS, Limits
from grammarevo.programs.mapper import BY_MODULO, BY_PROBABILITY, Codons, grow, whole_programs
from grammarevo.programs.model import Model, base_model
from grammarevo.programs.population import Population
from grammarevo.programs.tree import Tree, trees

METHODS = ("probabilities", "ramped", "ptc2")
RAMP_DEPTHS = 6
RAMP_SIZES = 50
BATCH = 10_000
MOST_SAMPLES = 10_000_000
FRUITLESS_DRAWS = 2_000


def draw(
    model: Model,
    count: int,
    rng: np.random.Generator,
    method: str = "probabilities",
    sizes: tuple[int, int] | None = None,
) -> Population:
    """Complete programs within the model's limits.

    "ramped" spreads them over depths, half of them full; "ptc2" aims each at a size drawn evenly
    from `sizes`, by default from the smallest program's to 50 nodes more.
    """
    jobs, (max_size, max_depth) = whole_programs(model, count), model.limits
    if method == "ptc2":
        least = int(model.bounds.smallest[-1, 0])
        low, high = sizes or (least, min(least + RAMP_SIZES, max_size))
        jobs = jobs._replace(aim=rng.integers(low, high + 1, count))
    elif method == "ramped":
        if max_depth == ENDLESS:
            max_depth = int(model.layout.least_depth[0]) + RAMP_DEPTHS
            while model.within(Limits(ENDLESS, max_depth)).bounds.smallest[-1, 0] > max_size:
                max_depth *= 2
        model = model.within(Limits(ENDLESS, max_depth))
        shallowest = int(np.argmax(model.bounds.smallest[:, 0] <= max_size))
        depths = rng.integers(min(shallowest + 1, max_depth), max_depth + 1, count)
        jobs = jobs._replace(depth=depths, aim=max_size * rng.integers(0, 2, count))
    return grow(model, jobs, rng)


def sample(
    grammar: Grammar,
    n: int = 1,
    *,
    seed: int | None = None,
    max_size: int | None = None,
    max_depth: int | None = None,
    min_size: int | None = None,
    method: str | None = None,
) -> list[str]:
    """The text of `n` random programs, each complete and within the limits.

    `method` is "probabilities" (the grammar's own), "ramped" (over depths) or "ptc2" (over sizes,
    up to `max_size` if it is given). With `min_size` the default is "ptc2".
    """
    n = whole_number("n", n, 0, MOST_SAMPLES)
    method = one_of("method", method or ("ptc2" if min_size else "probabilities"), METHODS)
    model = base_model(layout_of(checked(grammar)), max_size, max_depth)
    low = int(model.bounds.smallest[-1, 0])
    if min_size is not None:
        low = max(low, whole_number("min_size", min_size, 1, model.limits.max_size))
    sizes = low, min(ENDLESS if max_size else low + RAMP_SIZES, model.limits.max_size)
    rng, fruitless = generator(seed), 0
    texts: list[str] = []
    while len(texts) < n:
        count = min(max(n - len(texts), fruitless), BATCH)
        programs = draw(model, count, rng, method, sizes)
        kept = np.flatnonzero(programs.sizes >= low)
        texts += programs.take(kept).texts()
        fruitless = 0 if len(kept) else fruitless + count
        if fruitless > FRUITLESS_DRAWS and not texts:
            raise InputError(
                f"No program of at least {low:,} nodes turned up in {fruitless:,} draws. Lower "
                'min_size, raise the other limits, or use the method "ptc2".'
            )
    return texts[:n]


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


def generator(seed: int | None) -> np.random.Generator:
    """The random state for a checked seed."""
    return np.random.default_rng(None if seed is None else whole_number("seed", seed, 0))


def checked(grammar: Grammar) -> Grammar:
    """The grammar, if it is one."""
    if not isinstance(grammar, Grammar):
        raise InputError(
            f"Expected a Grammar, not {type(grammar).__name__}. "
            "Make one with Grammar.from_file or Grammar.from_text."
        )
    return grammar
