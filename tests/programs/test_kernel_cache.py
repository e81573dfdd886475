"""The cache of compiled kernels, on a small package that has the real cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from grammarevo.programs import kernel_cache

FILES = {
    "__init__": "",
    "programs/__init__": "",
    "constants": "STEP = 1\n",
    "derived": "from grammarevo.constants import STEP\nSIZE = STEP\n",
    "pair": "from collections import namedtuple\nPair = namedtuple('Pair', 'left right')\n",
    "inner": """
from grammarevo import (
    derived,
)
from grammarevo.programs.kernels import step

@step
def inner(x):
    return x + derived.SIZE
""",
    "outer": """
from grammarevo.inner import inner
from grammarevo.programs.kernels import kernel

@kernel
def outer(pair):
    return inner(pair.left)

def shown():
    from grammarevo import display
""",
    "display": "from grammarevo.outer import outer\n",
}
CALL = """
from grammarevo.outer import outer
from grammarevo.pair import Pair
print(outer(Pair(10, 20)), "compiled" if outer.stats.cache_misses else "loaded")
"""
CACHE = Path("grammarevo/__pycache__")


@pytest.fixture(autouse=True)
def _package(_in_scratch_folder):
    Path("grammarevo/programs").mkdir(parents=True)
    for name, source in FILES.items():
        Path(f"grammarevo/{name}.py").write_text(source)
    for name in ("kernels.py", "kernel_cache.py"):
        shutil.copy(kernel_cache.PACKAGE / "programs" / name, "grammarevo/programs")


def call(before="", **variables):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    command = [sys.executable, "-B", "-c", before + CALL]
    done = subprocess.run(command, env=kept | variables, capture_output=True, text=True)
    assert done.stderr == ""
    return done.stdout.strip()


def edit(name, old, new):
    Path(f"grammarevo/{name}.py").write_text(FILES[name].replace(old, new))


def test_only_an_edit_that_bears_on_kernels_recompiles_and_old_builds_go():
    CACHE.mkdir()
    (CACHE / "outer.outer-5.py311.nbi").touch()
    assert call() == "11 compiled"
    edit("display", "\n", "\nWIDTH = 80\n")
    assert call() == "11 loaded"
    edit("inner", "x +", "x -")
    assert call() == "9 compiled"
    edit("constants", "1", "2")
    assert call() == "8 compiled"
    edit("pair", "left right", "right left")
    assert call() == "18 compiled"
    edit("derived", "= STEP", "= 5")
    assert call() == "15 compiled"
    assert len(list(CACHE.iterdir())) == kernel_cache.BUILDS_KEPT


def test_an_unreadable_entry_is_a_miss_and_is_replaced():
    call()
    (outer,), (inner,) = CACHE.glob("*/outer.*"), CACHE.glob("*/inner.*")
    content = bytearray(outer.read_bytes())
    content[len(content) // 3] ^= 1
    outer.write_bytes(content)
    gone = b"cgrammarevo.pair\nScores\n."  # a pickle of a class that no longer exists
    inner.write_bytes(kernel_cache._checksum(gone) + b"\n" + gone)
    assert [call(), call()] == ["11 compiled", "11 loaded"]


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache is elsewhere")
def test_a_read_only_install_caches_in_the_home_folder_or_not_at_all():
    CACHE.touch()  # even root can make no folder there
    home = {"XDG_CACHE_HOME": str(Path("home").absolute())}
    assert [call(**home), call(**home)] == ["11 compiled", "11 loaded"]
    assert call(XDG_CACHE_HOME=str(CACHE.absolute())) == "11 compiled"


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_full_disk_costs_only_the_cache():
    assert call("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))") == (
        "11 compiled"
    )
    assert not list(CACHE.glob("*/*"))


def test_every_module_that_imports_the_decorators_is_among_the_sources():
    sources = kernel_cache.kernel_sources(kernel_cache.PACKAGE)
    for path in kernel_cache.PACKAGE.rglob("*.py"):
        if b"programs.kernels import" in path.read_bytes():
            assert path.read_bytes() in sources.values(), path
    assert not [name for name in sources if name.split(".")[1] in ("display", "cli")]
