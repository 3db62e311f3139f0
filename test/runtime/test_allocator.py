import subprocess
import sys

COUNT_FAULTS = """
import resource
from context_proposals.runtime.allocator import keep_freed_memory

keep_freed_memory()
for _ in range(2):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    message = b"x" * (40 << 20)
    del message
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


def test_a_second_large_message_needs_no_new_pages():
    first, second = map(int, subprocess.check_output([sys.executable, "-c", COUNT_FAULTS]).split())
    assert second < first / 5
