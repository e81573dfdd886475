"""Traces, and what the figures draw."""

import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from grammarevo import InputError, solve
from grammarevo.cli import main
from grammarevo.comparison.traces import MOST_SNAPSHOTS, trace
from grammarevo.display import plots
from grammarevo.display.probability_plots import snapshots_figure, trace_figure

pytest.importorskip("matplotlib")
AWKWARD = '<$s^$> ::= "$x^{$" | "_hidden" | "$\\\\oops$" <$s^$>'


def drawn(figure):
    figure.savefig(io.BytesIO(), format="svg")
    return figure


def panels(figure):
    return {axes.get_title("left"): axes for axes in figure.axes}


@pytest.fixture(scope="module")
def royal():
    options = {"only": ["<tree>"], "seed": 1, "evaluations": 20_000}
    return trace("royal_tree", algorithms=["umbge", "cdpmbge"], **options)


def test_tracing_does_not_change_the_run(royal):
    traced, alone = royal["cdpmbge"].result, solve("royal_tree", algorithm="cdpmbge", seed=1)
    assert (traced.solved_at, traced.fitness_calls) == (alone.solved_at, alone.fitness_calls)


def test_only_the_conditional_model_learns_that_leaves_belong_under_a(royal):
    found = panels(drawn(trace_figure(royal)))
    leaf = {title: axes.lines[1].get_ydata()[-1] for title, axes in found.items()}
    assert 0.3 < leaf["umbge\n<tree> anywhere"] < 0.7
    assert leaf["cdpmbge\n<tree> in A <tree>"] > 0.6
    assert leaf["cdpmbge\n<tree> in C <tree> <tree> <tree>"] < leaf["umbge\n<tree> anywhere"]
    for axes in found.values():
        assert np.sum([line.get_ydata() for line in axes.lines], axis=0) == pytest.approx(1)


def test_the_depth_tables_are_those_of_the_chosen_generations():
    options = {"seed": 1, "population": 100, "evaluations": 1_000, "keep": [5]}
    traces = trace("royal_tree_e", algorithms="transform-eda", **options)
    found = panels(drawn(snapshots_figure(traces, [5])))
    last = traces["transform-eda"].result
    assert list(found) == [f"transform-eda, generation {n}\n<S>" for n in (1, 5, last.generations)]
    shown = [*found.values()][-1].images[0].get_array()
    assert shown.tolist() == last.tables[0].probabilities


def test_a_long_trace_is_thinned_but_keeps_its_ends():
    options = {"population": 4, "evaluations": 1_500, "keep": [2], "seed": 1}
    (found,) = trace("hello", algorithms="umbge", **options).values()
    generations = [each.generation for each in found.snapshots]
    assert len(generations) <= MOST_SNAPSHOTS + 2 < found.result.generations
    assert generations[:2] == [1, 2] and generations[-1] == found.result.generations


def test_the_users_text_is_not_mathematics():
    traces = trace(
        AWKWARD, len, algorithms={"$a^$": {"algorithm": "ge"}}, evaluations=3_000, seed=1
    )
    (axes,) = drawn(trace_figure(traces)).axes
    assert "_hidden" in [text.get_text() for text in axes.get_legend().get_texts()]
    drawn(snapshots_figure(traces))
    drawn(plots.curves_figure({"$a^$": [[(1, 1)]], "_b": [[(1, 2)]]}, "$c^$"))


def test_a_mean_curve_keeps_the_runs_that_have_ended():
    figure = plots.curves_figure({"a": [[(10, 4), (20, 0)], [(10, 8), (30, 6), (40, 6)]]})
    (line,) = figure.axes[0].lines
    assert line.get_xydata().tolist() == [[10, 6], [20, 4], [30, 3], [40, 3]]


def test_the_figures_of_a_result(royal):
    result = royal["cdpmbge"].result
    last = drawn(plots.convergence_figure(result)).axes[0].lines[0].get_xydata()[-1]
    assert last.tolist() == [result.evaluations, 0]
    sizes = drawn(plots.size_figure(result)).axes[0].lines[0].get_ydata()
    assert sizes[-1] == result.best.size
    front = drawn(plots.front_figure(result)).axes[0].lines[0].get_xydata()
    assert front.tolist() == [[each.size, each.fitness] for each in result.front]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("score", [np.inf, -1.7e308, 1e-310, 0.0])
def test_extreme_scores_can_be_drawn(score):
    options = {"algorithm": "ge", "evaluations": 3_000, "seed": 1}
    result = solve(AWKWARD, lambda text: score if len(text) > 20 else 1.0, **options)
    for each in (result, replace(result, history=[])):
        for figure in (plots.convergence_figure, plots.size_figure, plots.front_figure):
            assert drawn(figure(each)).axes[0].lines


def test_an_unknown_rule_is_refused():
    with pytest.raises(InputError, match="Did you mean 'tree'"):
        trace("royal_tree", only=["tre"])


def test_the_command():
    arguments = "trace royal_tree --seed 1 --evaluations 3000 --rule tree"
    done = CliRunner().invoke(main, f"{arguments} --plot a.svg --tables b.pdf --json")
    assert done.exit_code == 0, done.output
    snapshots = json.loads(done.stdout)["cdpmbge"]["snapshots"]
    assert [each["evaluations"] for each in snapshots[:3]] == [1000, 1500, 2000]
    assert "<svg" in Path("a.svg").read_text() and Path("b.pdf").read_bytes().startswith(b"%PDF")
    assert "in A <tree>" in CliRunner().invoke(main, arguments).stdout
