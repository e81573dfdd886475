import subprocess
import sys

import pytest

OVERWRITTEN = "import lark; lark.__version__ = '0.12.0'"
REMOVED = "import lark; del lark.Lark"  # uninstalling lark-parser takes Lark's files with it


@pytest.mark.parametrize(
    ("damage", "message"),
    [(OVERWRITTEN, "lark-parser 0.12.0 has overwritten Lark"), (REMOVED, "can't be imported")],
)
def test_a_lark_that_lark_parser_has_spoiled_is_explained(damage, message):
    script = f"{damage}\nfrom grammarevo.cli import main\nmain(['check', 'hello'])"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert message in done.stderr and "pip uninstall -y lark-parser" in done.stderr
