import importlib
import io
import json
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from grammarevo.cli import main
from grammarevo.display.progress import Progress
from grammarevo.evaluation.expressions import evaluate_formula
from grammarevo.tabular import GrammarRegressor
from grammarevo.tabular.saved_fit import fit_to_dict, load_fit

# As version 1 wrote it. Every later release must open it.
VERSION_1 = Path(__file__).with_name("fit_version_1")


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def fit(table, *options, status=0):
    table.to_csv("table.csv", index=False)
    common = ("--target", "y", "--evaluations", 5000, "--seed", 1, "--max-size", 20)
    return run("fit", "table.csv", *common, *options, status=status)


def fit_json(table, *options, status=0):
    return json.loads(fit(table, "--json", *options, status=status).stdout)


def predict(table, *options, folder="run"):
    table.to_csv("new.csv", index=False)
    result = run("predict", folder, "new.csv", *options)
    return pd.read_csv(io.StringIO(result.stdout), skip_blank_lines=False), result.stderr


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 3, (100, 3)).round(4), columns=["a", "b", "c"])
    return table.assign(y=3 * table["a"] * table["b"] + 1)


def test_fit_then_predict_by_name(table):
    found = fit_json(table, "--out", "run")
    assert found["rows"] == {"training": 80, "held_out": 20}
    assert found["held_out"]["r2"] > 0.9999 > 0 >= found["baseline"]["held_out"]["r2"]
    assert found == fit_to_dict(load_fit("run")) | {"folder": "run"}
    shuffled = table[["b", "a"]].rename(columns=str.upper).assign(id="007", junk=[1, "x"] * 50)
    predictions, _ = predict(shuffled)
    printed = evaluate_formula(found["program"], table[["a", "b"]], ["a", "b"])
    np.testing.assert_allclose(predictions["prediction"], printed, rtol=1e-15)
    assert run("predict", "run", "new.csv", "--keep", "id").stdout.split()[1].startswith("007,")
    table[["a"]].to_csv("new.csv", index=False)
    assert "no column 'b'" in run("predict", "run", "new.csv", status=2).stderr


def test_the_command_and_the_estimator_agree(table):
    table["y"] = np.sin(3 * table["a"]).round(6)
    estimator = GrammarRegressor(evaluations=5000, max_size=20, random_state=1)
    expected = estimator.fit(table[["a", "b", "c"]], table["y"]).program_
    assert fit_json(table, "--holdout", 0)["program"] == expected


def test_held_out_rows_steer_nothing(table):
    table["y"] = np.sin(3 * table["a"]) + table["c"]
    table["batch"] = np.arange(100) % 2
    fronts = []
    for batch in (None, 0, 1):
        changed = table.copy()
        changed.loc[changed["batch"] == batch, ["a", "y"]] = np.nan, 50.0 + np.pi
        changed.loc[changed["batch"] == batch, "y"] += changed["b"]
        found = fit_json(changed, "--groups", "batch")
        fronts.append((found["chosen"], found["inputs"], [e["program"] for e in found["front"]]))
    assert fronts.count(fronts[0]) == 2


def test_groups_keep_a_leak_out_of_the_scores():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"person": range(8), "tag": list("stuvwxyz"), "y": rng.normal(size=8)})
    visits = pd.concat([people] * 10)
    options = ("--folds", 2, "--evaluations", 20_000)
    leaky = fit_json(visits, "--drop", "person", *options)["cross_validation"]
    honest = fit_json(visits, "--groups", "person", *options)["cross_validation"]
    assert leaky["scores"]["r2"] > 0.7
    assert honest["scores"]["r2"] < 0.1
    assert [fold["rows"] for fold in honest["folds"]] == [40, 40]


def test_classes_stay_text_everywhere(table):
    labels = np.array(["=1+1", "[red]b", "<b>c</b>"])
    table["y"] = labels[np.digitize(table["a"], [1.7, 2.3])]
    shown = fit(table.rename(columns={"a": "__import__('os')"}), "--out", "run").stdout
    assert "log-odds(y is '[red]b') = " in shown
    assert "import_os is \"__import__('os')\"" in shown
    assert run("show", "run").stdout == shown
    run("report", "run")
    page = next(Path().rglob("*.html")).read_text()
    assert "&lt;b&gt;c" in page
    assert "<b>c" not in page
    predictions, _ = predict(table.rename(columns={"a": "__import__('os')"}))
    assert (predictions["prediction"] == table["y"].replace("=1+1", "'=1+1")).mean() > 0.9
    np.testing.assert_allclose(predictions.iloc[:, 1:].sum(axis=1), 1)


def test_two_numbers_are_classes_and_gaps_are_counted(table):
    table["y"] = np.where(table["a"] > 2, 1, -1)
    table.loc[:2, "y"] = table.loc[5:6, "c"] = np.nan
    found = fit_json(table)
    assert (found["task"], found["classes"]) == ("classification", [-1, 1])
    assert found["notes"][0].startswith("3 row(s) with no 'y'")
    assert found["notes"][1].startswith("'c' has 2 missing")


def test_your_own_grammar_and_a_row_with_no_value(table):
    Path("mine.bnf").write_text("<e> ::= log(x[:, <i>])\n<i> ::= GE_RANGE:dataset_n_vars")
    table["y"] = np.log(table["c"])
    assert fit_json(table, "--grammar", "mine.bnf", "--out", "run")["unscaled"] == ["log(x[:, 2])"]
    predictions, notes = predict(pd.DataFrame({"c": [1, -1, np.e]}))
    np.testing.assert_allclose(predictions["prediction"], [0, np.nan, 1], atol=1e-6)
    assert "first on line 3" in notes


@pytest.mark.parametrize("classes", [0, 3])
def test_ctrl_c_keeps_the_best_so_far(table, monkeypatch, classes):
    def press(_, search):
        if search.generation >= 2 and not pressed:
            pressed.append(True)
            raise KeyboardInterrupt

    pressed = []
    monkeypatch.setattr(Progress, "__call__", press)
    table["y"] = list("pqrp") * 25 if classes else np.sin(40 * table["a"] * table["b"])
    found = fit_json(table, "--evaluations", "1e9", "--folds", 2, "--out", "run", status=130)
    assert found["interrupted"]
    assert len(predict(table)[0]) == 100


def test_a_file_that_appears_during_the_fit_is_kept(table, monkeypatch):
    monkeypatch.setattr(Progress, "__call__", lambda *_: Path("run/formula.py").write_text("mine"))
    assert load_fit(fit_json(table, "--out", "run")["folder"]).front
    assert Path("run/formula.py").read_text() == "mine"


def test_nothing_is_overwritten(table):
    assert fit_json(table)["folder"] != fit_json(table)["folder"]
    fit(table, "--out", "run")
    assert "not empty" in fit(table, "--out", "run", status=2).stderr
    before = Path("table.csv").read_text()
    run("predict", "run", "table.csv", "--out", "table.csv", status=2)
    assert Path("table.csv").read_text() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "z"], "no column 'z'"),
        (["--time", "0"], "time must be"),
        (["--drop", "y"], "is the target"),
        (["--drop", "a", "--drop", "b", "--drop", "c"], "no column to predict from"),
        (["--folds", 101], "too few for 101 folds"),
        (["--holdout", 1], "holdout must be"),
        (["--grammar", "absent.bnf"], "absent.bnf"),
    ],
)
def test_bad_options(table, options, message):
    assert message in fit(table, *options, status=2).stderr
    assert not Path("runs").exists()


def test_a_fit_saved_by_version_1_opens():
    predictions, _ = predict(pd.DataFrame({"site": ["b", "a"], "n": [1, None]}), folder=VERSION_1)
    np.testing.assert_allclose(predictions["prediction"], [13, 7], rtol=1e-6)


CHANGES = {
    "later release": ('"version": 1', '"version": 99'),
    "damaged": ('"front"', '"back"'),
    "can't be used": ("site_is_b", "open('x', 'w')+"),
}


@pytest.mark.parametrize("message", CHANGES)
def test_a_changed_fit_is_refused(message):
    Path("fit.json").write_text((VERSION_1 / "fit.json").read_text().replace(*CHANGES[message]))
    assert message in run("predict", ".", "new.csv", status=2).stderr


def test_two_spellings_of_a_group_are_one_group(table):
    table["batch"] = ["A", "a ", "7", "7.0"] * 25
    assert "only 2 groups" in fit(table, "--groups", "batch", "--folds", 3, status=2).stderr


def test_a_sample_of_a_large_table_keeps_every_class(table, monkeypatch):
    monkeypatch.setattr("grammarevo.tabular.learning._MOST_CELLS", 1)
    monkeypatch.setattr("grammarevo.tabular.learning.MOST_SCORED", 20)
    table["y"] = ["common"] * 98 + ["rare", "rarer"]
    assert len(fit_json(table)["expressions"]) == 3


@pytest.mark.parametrize(
    "step",
    ["formulas.search._finish", "learning.choose", "validating._score", "saved_fit.save_fit"],
)
def test_ctrl_c_after_the_search_loses_nothing(table, monkeypatch, step):
    name, _, function = f"grammarevo.tabular.{step}".rpartition(".")
    original = getattr(importlib.import_module(name), function)

    def pressed(*arguments, **keywords):
        signal.raise_signal(signal.SIGINT)
        return original(*arguments, **keywords)

    monkeypatch.setattr(f"{name}.{function}", pressed)
    found = fit_json(table, "--out", "run", status=130)
    assert load_fit("run").model.text == found["program"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_real_ctrl_c_ends_a_search_of_several_classes(table, monkeypatch):
    def press(_, search):
        if search.generation == 2:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Progress, "__call__", press)
    table["y"] = list("pqrp") * 25
    found = fit_json(table, "--evaluations", "1e9", status=130)
    assert found["interrupted"]
    assert len(found["expressions"]) == 3


def test_a_formula_of_a_date_is_not_passed_off_as_a_forecast(table):
    table["day"] = pd.date_range("2024-01-01", periods=100)
    assert "forecasts" not in str(fit_json(table)["notes"])
    assert "forecasts" in str(fit_json(table.assign(y=np.arange(100.0)))["notes"])


def test_a_linear_formula_is_chosen_if_nothing_beats_it(table):
    table["y"] = table["a"] + table["b"] + np.random.default_rng(1).normal(0, 0.5, 100)
    found = fit_json(table)
    rows = np.array([[1.0, 1, 1], [2, 2, 2], [3, 3, 3]])
    assert np.diff(evaluate_formula(found["program"], rows, ["a", "b", "c"]), 2) == pytest.approx(0)


def predictions_for(text, *options):
    Path("new.tsv").write_text(text)
    result = run("predict", "run", "new.tsv", *options)
    return list(map(float, result.stdout.split()[1:])), result.stderr


@pytest.mark.parametrize(
    ("y_ends", "other", "options"),
    [
        (",5", "7", []),
        ("", "7,5", ["--drop", "other"]),
        (",5", "7.5", ["--drop", "other"]),
        ("", "7.5", ["--drop", "other", "--decimal", "comma"]),
    ],
)
def test_predict_reads_numbers_as_the_fit_did(y_ends, other, options):
    areas = np.arange(1100, 9000, 200)
    rows = (f"{area / 1000:.3f}\t{other}\t{2 * area}{y_ends}\n" for area in areas)
    Path("table.tsv").write_text(text := "area\tother\ty\n" + "".join(rows))
    common = ("--target", "y", "--evaluations", 2000, "--seed", 1, "--out", "run", "--json")
    assert json.loads(run("fit", "table.tsv", *common, *options).stdout)["decimal"] == "comma"
    offset = 0.5 * bool(y_ends)
    assert predictions_for(text)[0] == pytest.approx(2 * areas + offset)
    alone, notes = predictions_for("area\n1.100\n")
    assert alone == pytest.approx([2200 + offset])
    assert "decimal comma, as in the table that was fitted" in notes
    for pointed in (["area\tz\n1.100\t2.5\n"], ["area\n1.100\n", "--decimal", "point"]):
        assert predictions_for(*pointed)[0] == pytest.approx([2.2 + offset], abs=1e-3)


@pytest.mark.parametrize("name", ["new.csv", "new.xlsx"])
def test_predictions_line_up_with_a_table_that_has_empty_rows(name):
    rows = [["", ""], ["b", 1], ["", ""], ["-", "-"], ["two\nlines", 1], ["b", 1], ["", ""]]
    table = pd.DataFrame(rows, columns=["site", "n"])
    (table.to_csv if name == "new.csv" else table.to_excel)(name, index=False)
    result = run("predict", VERSION_1, name, "--keep", "site")
    output = pd.read_csv(io.StringIO(result.stdout), skip_blank_lines=False)
    assert output["site"].fillna("").tolist() == ["", "b", "", "", "two\nlines", "b"]
    assert output["prediction"].notna().tolist() == output["site"].notna().tolist()
    assert "3 row(s) are empty, first on line 2" in result.stderr


def test_empty_rows_do_not_change_a_fit(table):
    spaced = table.reindex([*range(50), -1, -2, *range(50, 100)])
    assert fit_json(spaced, "--no-save")["front"] == fit_json(table, "--no-save")["front"]
