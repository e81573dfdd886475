"""Random programs, with control of their size."""

import numpy as np

from grammarevo.errors import InputError, one_of, whole_number
from grammarevo.grammar import Grammar
from grammarevo.programs.arguments import checked, generator
from grammarevo.programs.layout import layout_of
from grammarevo.programs.limits import ENDLESS, Limits
from grammarevo.programs.mapper import grow, whole_programs
from grammarevo.programs.model import Model, base_model
from grammarevo.programs.population import Population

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
