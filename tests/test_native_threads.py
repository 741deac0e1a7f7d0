import subprocess
import sys

# A bare thread stands in for the HTTP library's, and is held in mid-wake until Python is ending.
PROGRAM = """
import _thread, asyncio, atexit, threading

is_waking, is_ending, has_left = threading.Event(), threading.Event(), threading.Event()
atexit.register(lambda: print(has_left.is_set()))

from ketch.llm.transport import Transport

Transport()
atexit.register(is_ending.set)

def wake_slowly():
    is_waking.set()
    is_ending.wait()
    has_left.set()

loop = asyncio.new_event_loop()
loop._write_to_self = wake_slowly
_thread.start_new_thread(loop.call_soon_threadsafe, (print,))
is_waking.wait()
"""


def test_python_ends_only_after_a_native_thread_has_left_it():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True) == "True\n"
