"""Simulated noisy problems, whose true means are known. Each is a cost, with the target 0."""

import numpy as np

from grammarevo import Grammar, solve

GRAMMAR = Grammar.from_text("<e> ::= (<e> + <e>) | (<e> * <e>) | (<e> - <e>) | x | 1 | 2")

# Each kind's noise around a mean, and how far from the target the best programs' mean is.
KINDS = {
    "normal": (lambda mean, program, rng: rng.normal(mean, 1), 0.2),
    "skewed": (lambda mean, program, rng: mean + rng.lognormal(0, 1.25) - np.exp(1.25**2 / 2), 1),
    "win or lose": (lambda mean, program, rng: (rng.random() < mean + 0.05) - 0.05, 0.04),
    "rare losses": (
        lambda mean, program, rng: mean + rng.normal(-1, 0.1) + 20 * (rng.random() < 0.05),
        0.8,
    ),
    "unequal": (lambda mean, program, rng: rng.normal(mean, 0.01 if len(program) % 5 else 5), 0.2),
}


def simulate(kind, gap, seed, evaluations):
    """A run's result, and its winner's true mean. The best programs' mean is `gap` distances."""
    (noise, distance), rng = KINDS[kind], np.random.default_rng([seed, 1])

    def truth(program):
        return distance * (gap + 2 * (program.count("x") != 3))

    def fitness(program):
        return noise(truth(program), program, rng)

    keywords = {"seed": seed, "evaluations": evaluations, "max_size": 40}
    result = solve(GRAMMAR, fitness, noisy=True, target=0, **keywords)
    return result, truth(result.program)
