import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import pytest

from grammarevo.comparison.traces import Snapshot, Trace
from grammarevo.display.plots import curves_figure
from grammarevo.display.probability_plots import snapshots_figure, trace_figure
from grammarevo.display.report import chart, report_page
from grammarevo.display.text import escaped
from grammarevo.models.learned import ProbabilityTable

HEADINGS = [
    "Best program",
    "Convergence",
    "Program size",
    "Trade-off front",
    "Derivation tree",
    "Learned probabilities",
    "Learned grammar",
    "Failures",
]
MARKUP = "</title></pre></svg><script>alert(1)</script> $x^$"
CONTROLS = "a\x1b[2J\0\r\x9b\u202e\ud800"


@pytest.fixture(scope="module")
def html(awkward):
    pytest.importorskip("matplotlib")
    front = [replace(each, objectives={MARKUP: 1.0, "size": 2.0}) for each in awkward.front]
    return report_page(
        replace(awkward, problem=MARKUP, notes=[MARKUP], front=front, best=front[-1])
    )


def test_the_page_has_every_section_and_needs_nothing_else(html):
    assert re.findall("<h2>(.*?)</h2>", html) == HEADINGS
    assert html.count("<svg") == 3
    assert not re.search(r"<(script|img|link)|href=\"[^#]|url\([^#]", html)


def test_without_matplotlib_only_the_charts_are_missing(awkward, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    html = report_page(awkward)
    assert re.findall("<h2>(.*?)</h2>", html) == HEADINGS
    assert 'pip install "grammarevo[plot]"' in unescape(html)


def test_a_browser_shows_programs_as_text(html, awkward, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("Chromium is not installed")
    page = tmp_path / "report.html"
    page.write_text(html, "utf-8")
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync", "dump-dom"]
    flags += ["disable-background-networking", "disable-component-update"]
    flags += [f"user-data-dir={tmp_path / 'profile'}"]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags), page.as_uri()]
    dom = subprocess.run(command, capture_output=True, timeout=120, check=True).stdout.decode()
    # In the browser's own serialisation, only real elements have angle brackets.
    assert not {"script", "img"} & set(re.findall(r"<(\w+)", dom))
    assert re.findall("<h2>(.*?)</h2>", dom) == HEADINGS
    assert dom.count("<svg") == 3
    best = unescape(re.sub("<[^>]*>", "", re.search("<pre.*?</pre>", dom, re.DOTALL)[0]))
    assert best.strip() == escaped(awkward.program)
    assert MARKUP in unescape(re.search("<h1>(.*?)</h1>", dom)[1])


def assert_no_control_characters(page):
    assert "a\\x1b[2J\\x00" in page
    assert not set(page) & set(CONTROLS) - set("a[2J")
    for svg in re.findall("<svg.*?</svg>", page, re.DOTALL):
        ElementTree.fromstring(svg)


def test_control_characters_in_a_run_are_written_out(awkward):
    pytest.importorskip("matplotlib")
    objectives = {CONTROLS: 1.0, CONTROLS[::-1]: 2.0}
    front = [replace(each, objectives=objectives) for each in awkward.front]
    texts = {"problem": CONTROLS, "algorithm": CONTROLS, "notes": [CONTROLS]}
    assert_no_control_characters(report_page(replace(awkward, front=front, best=front[0], **texts)))


def test_control_characters_in_a_fit_are_written_out():
    pytest.importorskip("pandas")
    from grammarevo.display.fit_report import fit_page
    from grammarevo.tabular.saved_fit import load_fit

    text = (Path(__file__).parents[1] / "tabular/fit_release_0_2_0/fit.json").read_text("utf-8")
    for word in ("site", "b", "low", "y", "sites.csv"):
        text = text.replace(f'"{word}"', json.dumps(CONTROLS.replace("\ud800", "") + word))
    Path("fit.json").write_text(text, "utf-8")
    assert_no_control_characters(fit_page(replace(load_fit("."), notes=[CONTROLS])))


def test_control_characters_in_a_picture_are_written_out(awkward):
    pytest.importorskip("matplotlib")
    label = CONTROLS + "\uffff"
    table = ProbabilityTable(label, "depth", [label, "b"], [label], [[0.5], [0.5]], [2])
    traces = {label: Trace(snapshots=[Snapshot(1, 1, [table])])}
    curves = {label: [[(1, 1)]], "other": [[(1, 2)]]}
    for figure in trace_figure(traces), snapshots_figure(traces), curves_figure(curves, label):
        assert_no_control_characters(chart(lambda drawn: drawn, figure))
