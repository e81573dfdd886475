import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html import unescape

import pytest

from grammarevo.display.report import report_page
from grammarevo.display.text import escaped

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
