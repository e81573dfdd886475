"""What features.py times. Each section yields rows.

A row's `prepare(size)` makes the inputs, untimed, and returns the job. The job returns how many
units it did.
"""

import contextlib
import os
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import features_inputs as inputs

import grammarevo
from grammarevo import Grammar, parse_program, sample, solve, tabular
from grammarevo.algorithms import ALGORITHMS
from grammarevo.cli import main


class Row(NamedTuple):
    label: str
    unit: str
    size: int
    prepare: Callable


def counted(units, function, *arguments, **keywords):
    """A job that makes one call."""

    def job():
        function(*arguments, **keywords)
        return units

    return job


def solving(grammar, fitness, units_each=1, **keywords):
    """A job that makes one run."""
    grammar = Grammar.from_text(grammar) if isinstance(grammar, str) else grammar
    return lambda: units_each * solve(grammar, fitness, seed=1, **keywords).evaluations


def command(*arguments):
    """Run a command in this process, since start-up has a section of its own."""
    with (
        Path(os.devnull).open("w", encoding="utf-8") as nowhere,
        contextlib.redirect_stdout(nowhere),
    ):
        if status := main([str(each) for each in arguments], standalone_mode=False):
            raise RuntimeError(f"{arguments[0]} ended with status {status}")


def new_folder():
    return Path(tempfile.mkdtemp(dir=".")) / "run"


def for_each_algorithm(label, unit, size, prepare):
    for name in ALGORITHMS:
        yield Row(f"{name}, {label}", unit, size, partial(prepare, name))


def fitness():
    """Every algorithm with each form of fitness. Size: evaluations."""
    forms = {
        "text": (inputs.text_fitness, "text"),
        "tree": (inputs.tree_fitness, "tree"),
        "batch": (inputs.batch_fitness, "batch"),
        "20 cases": (inputs.case_fitness(20), "text"),
    }

    def prepare(function, takes, name, size):
        return solving(inputs.QUERIES, function, algorithm=name, evaluations=size, takes=takes)

    for label, form in forms.items():
        yield from for_each_algorithm(label, "program", 10_000, partial(prepare, *form))

    def from_command(size):
        options = ["--seed", 1, "--evaluations", size, "--no-save", "--quiet"]
        return counted(size, command, "solve", inputs.problem_file(), *options)

    def in_workers(size):
        return solving(inputs.QUERIES, inputs.text_fitness, evaluations=size, workers=2)

    yield Row("the solve command", "program", 10_000, from_command)
    yield Row("two workers", "program", 10_000, in_workers)


def population():
    """Small and large populations. Size: the population."""

    def prepare(generations, name, size):
        options = {"population": size, "evaluations": generations * size}
        return solving(inputs.QUERIES, inputs.text_fitness, algorithm=name, **options)

    yield from for_each_algorithm("30 generations", "program", 50, partial(prepare, 30))
    yield from for_each_algorithm("2 generations", "program", 100_000, partial(prepare, 2))


def cases():
    """Many test cases. Size: the cases."""

    def prepare(name, size):
        return solving(
            inputs.QUERIES, inputs.case_fitness(size), size, algorithm=name, evaluations=3_000
        )

    def sampled(size):
        function = inputs.sampled_fitness(size)
        return solving(inputs.QUERIES, function, size, evaluations=3_000, cases=size)

    yield from for_each_algorithm("3,000 evaluations", "error", 1_000, prepare)
    yield Row("auto, free to down-sample", "error", 1_000, sampled)


def programs():
    """Large programs. Size: the nodes of each."""

    def searching(name, size):
        options = {"population": 20, "evaluations": 100, "max_size": size + 200}
        if "codons" in grammarevo.algorithms.algorithm_named(name).defaults:
            options["codons"] = options["max_size"]
        return solving(inputs.bushy(size), inputs.text_fitness, size, algorithm=name, **options)

    def sampling(size):
        return counted(100 * size, sample, inputs.bushy(size), 100, seed=1)

    def parsing(size):
        return counted(size, parse_program, inputs.bushy(size), *sample(inputs.bushy(size), seed=1))

    def parsing_deep(size):
        grammar = Grammar.from_text("<list> ::= <item>,<list> | <item>\n<item> ::= a | b")
        return counted(size, parse_program, grammar, ",".join("ab" * (size // 4)))

    yield from for_each_algorithm("100 evaluations", "node", 5_000, searching)
    yield Row("sample", "node", 5_000, sampling)
    yield Row("parse_program, bushy", "node", 5_000, parsing)
    yield Row("parse_program, deep", "node", 5_000, parsing_deep)


def grammars():
    """The largest grammars in $GRAMMAREVO_DATA. Size: copies of the file's rules."""

    def loading(path, size):
        text = inputs.copies(path, size).to_bnf()
        return counted(len(text), Grammar.from_text, text)

    def checking(path, size):
        text = inputs.copies(path, size).to_bnf()
        Path("copies.bnf").write_text(text, encoding="utf-8")
        return counted(len(text), command, "check", "copies.bnf")

    def sampling(path, size):
        return counted(1_000, sample, inputs.copies(path, size), 1_000, seed=1)

    def parsing(path, size):
        grammar = inputs.copies(path, size)
        texts = sample(grammar, 3, seed=1)
        return counted(sum(map(len, texts)), lambda: [parse_program(grammar, t) for t in texts])

    def searching(path, name, size):
        grammar = inputs.copies(path, size)
        return solving(grammar, inputs.text_fitness, algorithm=name, evaluations=3_000)

    for path in inputs.corpus(2):
        yield Row(f"load {path.name}", "character", 1, partial(loading, path))
        yield Row(f"check {path.name}", "character", 1, partial(checking, path))
        yield Row(f"sample {path.name}", "program", 1, partial(sampling, path))
        yield Row(f"parse {path.name}", "character", 1, partial(parsing, path))
    for path in inputs.corpus(1):
        yield from for_each_algorithm(path.name, "program", 1, partial(searching, path))


def tables():
    """Fitting and predicting, with 5,000 evaluations on one thread. Size: rows or columns."""
    settings = {"evaluations": 5_000, "n_jobs": 1, "random_state": 1}

    def fit(X, y, _):
        return counted(X.size, tabular.GrammarRegressor(**settings).fit, X, y)

    def classify(X, y, _):
        return counted(X.size, tabular.GrammarClassifier(**settings).fit, X, y > 0)

    def predict(X, y, _):
        return counted(
            X.size, tabular.GrammarRegressor(**settings).fit(X[:200], y[:200]).predict, X
        )

    def fit_command(X, _, folder):
        options = ["--evaluations", 5_000, "--workers", 1, "--seed", 1, "--quiet", "--out", folder]
        path = inputs.table_file(*X.shape)
        return counted(X.size, command, "fit", path, "--target", "y", *options)

    def predict_command(X, y, folder):
        fit_command(X[:200], y, folder)()
        return counted(X.size, command, "predict", folder, inputs.table_file(*X.shape))

    def long(job, size):
        return job(*inputs.table(size, 8), new_folder())

    def wide(job, size):
        return job(*inputs.table(300, size), new_folder())

    for job in (fit, classify, predict, fit_command, predict_command):
        label = job.__name__.replace("_", " ")
        yield Row(f"{label}, rows of 8 columns", "cell", 5_000, partial(long, job))
        yield Row(f"{label}, columns of 300 rows", "cell", 500, partial(wide, job))


def compare():
    """Two algorithms, with 1,000 evaluations a run. Size: the runs of each."""

    def from_python(size):
        options = {"algorithms": ["cdpmbge", "gp"], "runs": size, "evaluations": 1_000}
        return counted(2 * size, grammarevo.compare, inputs.problem_file(), workers=1, **options)

    def from_command(workers, size):
        options = ["--algorithm", "cdpmbge", "--algorithm", "gp", "--evaluations", 1_000]
        options += ["--runs", size, "--workers", workers, "--out", new_folder(), "--quiet"]
        return counted(2 * size, command, "compare", inputs.problem_file(), *options)

    yield Row("compare", "run", 10, from_python)
    yield Row("the command, saving", "run", 10, partial(from_command, 1))
    yield Row("the command, two workers", "run", 10, partial(from_command, 2))


def saving():
    """Saved runs. Size: the evaluations of a long run, or the nodes of a large winner."""

    def long_run(size):
        return {"problem": inputs.problem_file(), "evaluations": size, "seed": 1}

    def large_winner(size):
        options = {"evaluations": 40, "population": 10, "seed": 1}
        return {"problem": inputs.bushy(size), "fitness": inputs.text_fitness, **options}

    @cache
    def saved(run, size):
        solve(**run(size), out=(folder := new_folder()))
        return folder

    def unsaved(run, size):
        return counted(size, solve, **run(size))

    def save(run, size):
        return counted(size, solve, **run(size), out=new_folder())

    def resume(run, size):
        options = run(size)
        options["evaluations"] += 1
        return counted(size, solve, **options, out=saved(run, size), resume=True)

    def load(run, size):
        return counted(size, grammarevo.load_run, saved(run, size))

    def show(run, size):
        return counted(size, command, "show", saved(run, size))

    def report(run, size):
        return counted(size, command, "report", saved(run, size))

    for run, unit, size in ((long_run, "program", 10_000), (large_winner, "node", 5_000)):
        for job in (unsaved, save, resume, load, show, report):
            label = f"{run.__name__.replace('_', ' ')}: {job.__name__}"
            yield Row(label, unit, size, partial(job, run))


SECTIONS = [fitness, population, cases, programs, grammars, tables, compare, saving]
