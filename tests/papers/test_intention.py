"""The intention problem, its tables, and the recipe that makes them from recordings."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from grammarevo import InputError, compare, load_problem, solve
from grammarevo.tabular.eeg import band_power_table

pd = pytest.importorskip("pandas")
QUICK = {"algorithm": "ge", "seed": 1, "population": 100, "evaluations": 2_000}
CUES = {"T0": "rest", "T1": "hand", "T2": "hand"}


def made_table():
    rng = np.random.default_rng(1)
    moved = rng.random(60) < 0.4
    return pd.DataFrame(
        {
            "C3 (mu)": 50 + 10 * moved + rng.normal(size=60),
            "noise": rng.normal(size=60),
            "Label": np.where(moved, "move", "hold"),
            "session": np.repeat(["b", "a", "c"], [10, 20, 30]),
        }
    )


def load(table, **settings):
    table.to_csv("table.csv", index=False)
    return load_problem("intention", **{"data": "table.csv", "fold_column": "session", **settings})


def made_recording(channels=("C3", "C4"), seconds=30):
    """A 10 Hz rhythm on C3 that halves after the second cue, over a hum on every channel."""
    mne = pytest.importorskip("mne")
    time = np.arange(100 * seconds) / 100
    signals = np.tile(30 * np.sin(2 * np.pi * 11 * time), (len(channels), 1))
    signals[0] += np.sin(2 * np.pi * 10 * time) * np.where((time >= 10) & (time < 15), 5, 10)
    raw = mne.io.RawArray(signals * 1e-6, mne.create_info(list(channels), 100, "eeg"), verbose=0)
    return raw.set_annotations(mne.Annotations([2, 10, 18, 28], 1, ["T0", "T1", "other", "T0"]))


def test_the_synthetic_table_says_so_and_needs_no_extra():
    script = """
import sys
sys.modules.update(dict.fromkeys(["pandas", "sklearn", "matplotlib", "mne", "sympy"]))
from grammarevo import solve
result = solve("intention", algorithm="ge", seed=1, evaluations=2000)
assert 0 <= result.test <= 1
print(result.notes)
"""
    notes = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "synthetic" in notes.stdout and "majority class" in notes.stdout
    problem = load_problem("intention")
    assert problem.folds == dict.fromkeys(range(10), 28)
    assert len(problem.grammar.rules[-1].productions) == 7


def test_the_held_out_fold_has_no_influence_on_the_search():
    table = made_table()
    before = solve(load(table, fold="a"), **QUICK)
    held = table.session == "a"
    table.loc[held, ["C3 (mu)", "noise"]] *= -100
    table.loc[held, "Label"] = "move"
    after = solve(load(table, fold="a"), **QUICK)
    assert [(each.best, each.mean) for each in before.history] == [
        (each.best, each.mean) for each in after.history
    ]
    assert before.program == after.program and before.test != after.test


def test_accuracy_takes_the_nearest_label_and_a_failed_output_is_wrong():
    table = made_table()
    problem, moves = load(table, fold="c"), (table.Label[30:] == "move").mean()
    assert problem.test("C3_mu") == 1
    assert problem.test("7") == moves and problem.test("0.5") == pytest.approx(1 - moves)
    assert problem.test("1 / (noise - noise)") == problem.test("log(0 - 1)") == 0


def test_compare_cross_validates_unless_a_fold_is_set():
    table = made_table()
    load(table)
    settings = {"data": "table.csv", "fold_column": "session"}
    options = {"algorithms": "ge", "runs": 1, "population": 50, "evaluations": 200, "workers": 1}
    found = compare("intention", settings=settings, **options)
    assert [run.settings["fold"] for run in found.runs] == ["b", "a", "c"]
    right = sum(run.test * rows for run, rows in zip(found.runs, (10, 20, 30)))
    assert found["ge"].mean_test == pytest.approx(right / 60)
    guesses = [table.Label[table.session != fold].mode()[0] for fold in table.session]
    assert found.baselines == {"the majority class": pytest.approx((table.Label == guesses).mean())}
    assert not any("Only fold" in note for note in found.notes)
    one = compare("intention", settings=settings | {"fold": "a"}, **options)
    assert len(one.runs) == 1 and any("Only fold a" in note for note in one.notes)


def test_a_column_called_run_is_never_a_feature():
    table = made_table().assign(Run=np.arange(60) % 4 + 9)
    for problem in (load(table), load(table, fold_column=None, drop="session")):
        assert problem.fitness.names == ("C3_mu", "noise")
    assert list(problem.folds) == [9, 10, 11, 12]


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_run():
    table = made_table().round(3)
    clean = solve(load(table), **QUICK)
    table.loc[20, "Label"] = table.Label[20].upper()
    text = table.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    Path("table.csv").write_bytes(f"Session notes\r\n\r\n{text};;;\r\n".encode("utf-8-sig"))
    saved = solve(load_problem("intention", data="table.csv", fold_column="Session"), **QUICK)
    assert (saved.program, saved.fitness, saved.test) == (clean.program, clean.fitness, clean.test)


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (None, {"label": "lable"}, "no column 'lable'"),
        (None, {"label": "noise"}, "2 to 50 classes"),
        (None, {"fold": "d"}, "fold must be one of b, a, c"),
        (None, {"fold_column": None}, "drop=session"),
        (None, {"data": "missing.csv"}, "missing.csv"),
        (None, {"drop": "noise,C3 (mu)"}, "No column is left"),
        (lambda table: table.assign(session="a"), {}, "two folds"),
        (lambda table: table.assign(noise=table.noise.mask(table.index == 3)), {}, "Line 5"),
        (lambda table: table.assign(Label=table.Label.mask(table.index == 3)), {}, "Line 5"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(change, settings, message):
    with pytest.raises(InputError, match=message):
        load(change(made_table()) if change else made_table(), **settings)


def test_a_short_formula_tells_hand_from_rest(shared):
    settings = {"data": shared / "data/eeg/hand_vs_rest.csv"}
    options = {"runs": 1, "evaluations": 30_000, "workers": 1}
    found = compare("intention", algorithms="ge", settings=settings, **options)
    assert found.baselines["the majority class"] == pytest.approx(0.573, abs=0.001)
    assert found["ge"].mean_test >= 0.78 and found["ge"].median_size <= 40


def test_the_recipe_gives_the_features_of_the_real_table(shared):
    pytest.importorskip("mne")
    folder = shared / "data/eeg"
    ours = band_power_table([folder / "S001R03.edf", folder / "S001R04.edf"], CUES)
    theirs = pd.read_csv(folder / "hand_vs_rest.csv").query("run <= 4")
    assert list(ours) == list(theirs)
    assert list(ours.label == "hand") == list(theirs.label == 1)
    # Theirs are the same but for a scale and a shift.
    assert ours.iloc[:, :7].corrwith(theirs.iloc[:, :7]).min() > 0.99999
    assert load(ours, fold_column=None).folds == {1: 30, 2: 30}


def test_the_recipe_measures_a_known_rhythm():
    table = band_power_table(
        made_recording(), CUES, features=[("C3", "mu")], neighbours={"C3": ["C4"]}
    )
    assert list(table.label) == ["rest", "hand"]  # the last cue has no whole window
    # A sine's power is half its amplitude squared, here spread over a band of 5 Hz.
    assert np.exp(table.c3_mu).tolist() == pytest.approx([10**2 / 2 / 5, 5**2 / 2 / 5])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": {"left": 0}}, "Its own are: T0, T1, other"),
        ({"features": [("C3", "mu")]}, "not 'FC3'"),
        ({"features": [("C3", "gamma")]}, "not 'gamma'"),
        ({"window": (0, 0.2)}, "must last"),
        ({"window": (0, 40)}, "whole window"),
        ({"neighbours": {"C3": ["C3"]}}, "flat"),
        ({"neighbours": {}, "bands": {"mu": (40, 90)}}, "0 to 50 Hz"),
        ({"recordings": "missing.edf"}, "no such file"),
        ({"recordings": []}, "no recordings"),
        ({"recordings": __file__}, "MNE can't read it"),
    ],
)
def test_the_recipe_names_what_is_wrong(options, message):
    usual = {"recordings": made_recording(), "labels": CUES, "features": [("C3", "mu")]}
    with pytest.raises(InputError, match=message):
        band_power_table(**usual | options)
