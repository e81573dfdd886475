"""What `solve`, `Search`, `trace` and `compare` are given takes effect, or is refused."""

import numpy as np
import pytest

from grammarevo import (
    FormulaFitness,
    Grammar,
    InputError,
    Problem,
    Search,
    compare,
    load_problem,
    solve,
    trace,
)

RANGE = "<s> ::= GE_RANGE:n"
SMALL = {"evaluations": 60, "population": 20}
WRAPPED = "def problem(k=1): return Problem('<s> ::= 1 | 5 | 9', lambda p: int(p) * k)\n"


@pytest.fixture
def module(tmp_path):
    def written(source):
        (tmp_path / "mine.py").write_text(f"from grammarevo import Grammar, Problem\n{source}")
        return tmp_path / "mine.py"

    return written


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (f"maximize = True\ntarget: int = 9\n{WRAPPED}", "maximize, target would be ignored"),
        (f"def solved(program): ...\n{WRAPPED}", "solved would be ignored"),
        (f"maximise = True\n{WRAPPED}", "Write maximize"),
        ("noisy = True\nproblem = Problem('<s> ::= a', len)", "noisy would be ignored"),
        (
            "target = 9\ndef problem(target=1): return Problem('<s> ::= a', len, target=target)",
            "target would",
        ),
    ],
)
def test_a_name_that_problem_would_ignore_is_refused(module, source, message):
    with pytest.raises(InputError, match=message):
        load_problem(module(source))


def test_names_that_are_read_or_agree_are_left_alone(module):
    source = (
        "target = 9\nmaximize = True\ninputs = [1]\n"
        "def problem(): return Problem('<s> ::= inputs[0]', eval, target=target, maximize=True)"
    )
    assert load_problem(module(source)).target == 9


def test_sizes_are_refused_once_the_grammar_is_read(module):
    grammar = Grammar.from_text(RANGE, sizes={"n": 3})
    path = module(
        f"sizes = dict(n=3)\ngrammar = Grammar.from_text({RANGE!r}, sizes=sizes)\nfitness = int"
    )
    assert load_problem(path).grammar == grammar
    for arguments in ((grammar, int), (Problem(grammar, int),), (path,)):
        with pytest.raises(InputError, match="already read"):
            solve(*arguments, sizes={"n": 9})


def test_several_runs_read_a_grammar_with_its_sizes():
    keywords = {"sizes": {"n": 3}, "maximize": True, "algorithms": "umbge", "seed": 1, **SMALL}
    assert trace(RANGE, int, **keywords)["umbge"].result.program == "2"
    assert compare(RANGE, int, runs=1, workers=1, **keywords).runs[0].program == "2"


def test_settings_reach_the_module_and_are_inherited_on_resuming(module, tmp_path):
    path, out = module(WRAPPED), tmp_path / "run"
    assert solve(path, settings={"k": -2}, out=out).fitness == -18
    assert solve(path, out=out, resume=True).fitness == -18
    assert trace(path, settings={"k": -2}, seed=1, **SMALL)["cdpmbge"].result.fitness == -18
    with pytest.raises(InputError, match="settings have changed"):
        solve(path, settings={"k": 3}, out=out, resume=True)
    with pytest.raises(InputError, match="Settings need a problem module"):
        solve("<s> ::= a", len, settings={"k": 3})


def test_trace_refuses_algorithm_and_calls_back():
    with pytest.raises(InputError, match="algorithms="):
        trace("hello", algorithm="umbge")
    traced = trace("hello", callbacks=lambda search: search.generation == 2, seed=1)["cdpmbge"]
    assert (traced.result.stop_reason, len(traced.snapshots)) == ("callback", 2)


def test_told_scores_of_a_compiled_fitness_leave_tuning_to_the_algorithm():
    x = np.linspace(-3, 3, 20)
    fitness, grammar = FormulaFitness(x, 2.5123 * x, threads=1), "<e> ::= <float:-5..5>*x"
    searches = [Search(grammar, each, seed=1, evaluations=300) for each in (fitness, None)]
    while searches[0].evaluations < 250:
        programs = searches[0].ask()
        assert programs and programs == searches[1].ask()
        for search in searches:
            search.tell([fitness(program) for program in programs])
