import os
import subprocess
import sys

import pytest

PROGRAM = """
import callee
from context_proposals.runtime.compiled import depends_on, kernel

@kernel
@depends_on(callee)
def answer():
    return callee.ANSWER

print(answer(), sum(answer.stats.cache_hits.values()))
"""


@pytest.fixture
def run(tmp_path):
    """Runs a kernel from a folder that cannot hold a cache, even for root."""
    (tmp_path / "__pycache__").touch()
    (tmp_path / "program.py").write_text(PROGRAM)

    def run(answer, user_cache):
        (tmp_path / "callee.py").write_text(f"ANSWER = {answer}")
        environment = {
            **os.environ,
            "NUMBA_CACHE_DIR": "",
            "XDG_CACHE_HOME": str(tmp_path / user_cache),
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        command = [sys.executable, tmp_path / "program.py"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)

    return run


def test_a_read_only_install_caches_for_the_user_until_a_dependency_changes(run):
    assert [run(answer, "cache").stdout for answer in (1, 1, 2)] == ["1 0\n", "1 1\n", "2 0\n"]


def test_with_nowhere_to_cache_it_works_and_says_so(run):
    done = run(1, "__pycache__")
    assert done.stdout == "1 0\n"
    assert "NUMBA_CACHE_DIR" in done.stderr
