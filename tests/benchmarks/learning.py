"""The transform EDA's slowest learning step on `binary_functions`, at population 10,000."""

from time import perf_counter

from grammarevo import solve
from grammarevo.search.ask_tell import run_of


def time_learning(search):
    began = perf_counter()
    rules = len(run_of(search).algorithm.fit().rules.history)
    timings.append((perf_counter() - began, rules))


if __name__ == "__main__":
    options = {"algorithm": "transform-eda", "seed": 1, "recombination": 0.9}
    solve("binary_functions", evaluations=3_000, **options)  # loads the kernels
    timings = []
    solve(
        "binary_functions",
        population=10_000,
        evaluations=250_000,
        callbacks=time_learning,
        **options,
    )
    print(
        "The slowest of {} took {:.2f} s, for {} substitutions.".format(len(timings), *max(timings))
    )
