import platform
import subprocess
import sys

import pytest

_REQUEST = """
import threading, psutil
from rlmonitor.server.heap import share_one_heap, trim_heap

def request():
    bytes(25_000_000)  # glibc takes blocks of up to this size from its heaps from now on
    pieces = [b"x" * 1_000_000 for _ in range(40)]

share_one_heap()
before = psutil.Process().memory_info().rss
thread = threading.Thread(target=request)
thread.start()
thread.join()
trim_heap()
print(psutil.Process().memory_info().rss - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc needs it")
def test_what_a_thread_has_freed_goes_back_to_the_system():
    assert int(subprocess.check_output([sys.executable, "-c", _REQUEST])) < 10_000_000
