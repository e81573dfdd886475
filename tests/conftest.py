import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A shell starts its background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data: the grammar corpus, the tables and the recordings."""
    folder = os.environ.get("GRAMMAREVO_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("GRAMMAREVO_DATA does not name the folder of outside data")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    """Commands save runs where they are started, so no test starts in the checkout."""
    monkeypatch.chdir(tmp_path)
