import keyword

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grammarevo import InputError
from grammarevo.evaluation.expressions import evaluate_formula
from grammarevo.tabular.encoding import learn_encoding, safe_names
from grammarevo.tabular.splits import deal_folds, hold_out


def test_names_stay_readable():
    headers = ["class", "flow rate (m³/s)", "__import__('os')", "a b", "a_b", "2nd", "sin", "温度"]
    expected = ["class_", "flow_rate_m3_s", "import_os", "a_b_2", "a_b", "column_2nd", "sin_"]
    assert safe_names(headers) == [*expected, "温度"]


@given(st.lists(st.text() | st.sampled_from([*keyword.kwlist, "x1", "e", "np"]), min_size=1))
def test_any_name_reads_its_own_column(headers):
    names, X = safe_names(headers), np.arange(len(headers))[None]
    assert [evaluate_formula(name, X, names)[0] for name in names] == list(range(len(names)))


def test_only_training_rows_are_learned_from():
    table = pd.DataFrame({"site": list("aabbccdd"), "n": [1, 2, 3, np.nan, 4, 5, 1e6, np.nan]})
    encoding = learn_encoding(table, np.arange(6), [])
    assert encoding.names == ["site_is_a", "n", "site_is_b", "site_is_c"]
    assert encoding.apply(table)[[2, 7]].tolist() == [[0, 3, 1, 0], [0, 3, 0, 0]]
    site, number = encoding.gaps(table)
    assert "'site' has 2 missing, rare or unfamiliar" in site
    assert "'n' has 2 missing" in number


def test_categories_match_across_types_and_letter_case():
    learned = pd.DataFrame({"ok": ["true", "false", "false"], "site": ["North", "South", "South"]})
    new = pd.DataFrame({"ok": [True, False], "site": ["south", " north"]})
    assert learn_encoding(learned, np.arange(3), []).apply(new).tolist() == [[1, 0], [0, 1]]


def test_identifiers_are_left_out_and_dates_are_days():
    days = pd.date_range("2024-01-01", periods=5)
    table, notes = pd.DataFrame({"id": list("vwxyz"), "when": days}), []
    encoding = learn_encoding(table, np.arange(5), notes)
    assert encoding.apply(table)[:2].tolist() == [[45292], [45293]]
    assert "'id' was left out" in notes[0]


def test_a_stray_word_in_a_data_frame_is_refused():
    with pytest.raises(InputError, match="Row 2, column 'n': 'oops'"):
        learn_encoding(pd.DataFrame({"n": [1.5, 2, "oops", 4]}), np.arange(4), [])


def test_splits_keep_groups_whole_and_classes_in_proportion():
    rng, strata, groups = np.random.default_rng(0), np.repeat([0, 1, 2], [80, 19, 1]), None
    assert np.bincount(strata[hold_out(0.25, strata, groups, rng)]).tolist() == [20, 4]
    assert np.bincount(deal_folds(4, strata, groups, rng)[:80]).tolist() == [20] * 4
    groups = rng.integers(10, size=100)
    for marks in hold_out(0.2, strata, groups, rng), deal_folds(3, strata, groups, rng):
        assert len(set(zip(groups, marks))) == 10
        assert len(set(marks)) > 1
