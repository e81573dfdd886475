import pytest

from grammarevo import InputError, Problem, load_problem, solve
from grammarevo.search.pairs import read_settings

FITNESS = "def fitness(program): return len(program)\n"


@pytest.fixture
def write(tmp_path):
    folder = tmp_path / "my folder"
    folder.mkdir()
    (folder / "g.bnf").write_text("<s> ::= a | b")

    def written(source, name="mine.py"):
        (folder / name).write_text(source)
        return folder / name

    return written


def test_the_grammar_and_neighbours_are_found_beside_the_module(write):
    write("GOAL = 4", "beside_the_module.py")
    source = f"from beside_the_module import GOAL as target\ngrammar = 'g.bnf'\n{FITNESS}"
    problem = load_problem(write(source + "sizes = [1, 2]\nnotes = 3"))
    assert (problem.name, problem.target, problem.grammar.start) == ("mine", 4, "s")


def test_settings_go_to_the_problem_function(write):
    path = write(
        "from grammarevo import Problem\n"
        "def problem(goal=1): return Problem('g.bnf', len, target=goal)"
    )
    assert load_problem(path, goal=5).target == 5
    with pytest.raises(InputError, match="It takes goal"):
        load_problem(path, gaol=5)


def test_settings_are_literals_or_text():
    pairs = ["a=1", "b=true", "c=data/my file.csv", "d=[1, 2]", "e=1e-3", "f=x=y"]
    assert list(read_settings(pairs).values()) == [
        1,
        True,
        "data/my file.csv",
        [1, 2],
        0.001,
        "x=y",
    ]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("grammar = 'g.bnf'\ndef fitnes(p): ...", "defines no fitness.*Did you mean 'fitnes'"),
        (FITNESS, "defines no grammar"),
        ("\nimport no_such_thing", "line 2: ModuleNotFoundError"),
        ("def f(:", "SyntaxError"),
        (f"grammar = 'gone.bnf'\n{FITNESS}", "gone.bnf"),
        (f"grammar = 'g.bnf'\nmaximise = True\n{FITNESS}", "Write maximize"),
        ("grammar = 'g.bnf'\nfitness = 3", "fitness must be a function"),
    ],
)
def test_a_bad_module_gets_a_clear_message(write, source, message):
    with pytest.raises(InputError, match=message):
        load_problem(write(source))


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'hello'"):
        load_problem("helo")


def test_options_that_a_module_sets_in_vain_are_named(write):
    source = (
        "grammar = 'g.bnf'\nevaluations = 200\nMAX_SIZE = 9\nseed = 1\nprint(seed)\ntarget = 0\n"
    )
    assert load_problem(write(source + FITNESS)).origin.warnings == (
        "mine.py:2: warning: evaluations = 200 has no effect. "
        "Write default_evaluations, or give --evaluations.",
        "mine.py:3: warning: MAX_SIZE = 9 has no effect. Write max_size.",
    )


@pytest.mark.parametrize(
    ("source", "remedy"),
    [("open('g.bnf')", "beside the module"), ("import not_installed", "-m pip install")],
)
def test_a_module_that_lacks_something_is_told_the_remedy(write, source, remedy):
    with pytest.raises(InputError, match=remedy):
        load_problem(write(source))


def test_a_wrong_keyword_gets_the_right_one():
    with pytest.raises(InputError, match="Did you mean 'maximize'"):
        Problem("<s> ::= a", len, maximise=True)
    with pytest.raises(InputError, match="Did you mean 'workers'"):
        solve("<s> ::= a", len, n_jobs=2)
