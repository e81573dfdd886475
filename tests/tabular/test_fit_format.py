"""What is said of a damaged fit.json."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from damage import MISSING, WRONG, edited, last_name, paths
from rich.console import Console

pytest.importorskip("pandas")
pytest.importorskip("sklearn")

from grammarevo import InputError
from grammarevo.cli import main
from grammarevo.display.formulas import fit_view
from grammarevo.tabular.predicting import predict_table
from grammarevo.tabular.saved_fit import fit_to_dict, load_fit

# As release 0.2.0 wrote it: three classes, a text column and cross-validation. Never change it.
RELEASED = Path(__file__).with_name("fit_release_0_2_0")
DOCUMENT = json.loads((RELEASED / "fit.json").read_text("utf-8"))
# The keys that may be blamed for no longer agreeing with an edited one.
RELATED = {"name": "inputs", "column": "column", "site": "categories", "front": "chosen"}


@pytest.fixture(autouse=True)
def _table(_in_scratch_folder):
    Path("new.csv").write_text("site,n\na,1\nb,7\n")


def test_a_fit_of_release_0_2_0_opens_whole():
    assert fit_to_dict(load_fit(RELEASED)) == DOCUMENT


def test_any_edit_is_harmless_or_named():
    for path in paths(DOCUMENT):
        name = last_name(path)
        for new in WRONG:
            Path("fit.json").write_text(edited(DOCUMENT, path, new))
            try:
                fit = load_fit(".")
            except InputError as error:
                assert name in str(error) or RELATED[name] in str(error), (path, new)
                assert "Error" not in str(error), (path, new)
            else:
                assert new is not MISSING or path[-1] != name or name == "decimal", path
                Console(quiet=True).print(fit_view(fit))
                json.dumps(fit_to_dict(fit), allow_nan=False)
                if path[0] in ("classes", "inputs", "categories", "chosen") and name != "column":
                    assert len(predict_table(fit, Path("new.csv"))[0][0][1]) == 2


@pytest.mark.parametrize("command", ["show .", "report .", "predict . new.csv"])
@pytest.mark.parametrize(
    ("path", "new", "message"),
    [
        (["chosen"], 99, "chosen must be a whole number from 0 to"),
        (["rows", "training"], MISSING, "rows.training is missing"),
        (["inputs", 1, "fill"], None, "inputs[1].fill must be a finite number, not null"),
        (["front", 0, "expressions", 1], "1 +", "front[0].expressions can't be used"),
        (["baseline", "prediction"], [1], "baseline.prediction must have length 3"),
        (["cross_validation", "scores"], [], "cross_validation.scores must be an object"),
    ],
)
def test_the_commands_name_the_key(command, path, new, message):
    Path("fit.json").write_text(edited(DOCUMENT, path, new))
    done = CliRunner().invoke(main, command, catch_exceptions=False)
    assert done.exit_code == 2 and message in done.stderr
