"""A real SIGINT ends every model and tool with KeyboardInterrupt, and leaves no thread at work."""

import select
import signal
import subprocess
import sys
import time

import pytest

import sparsefold as sf
from interrupted import JOBS
from processes import environment, run_python


@pytest.fixture(scope="module")
def child():
    command = [sys.executable, "-c", "import interrupted; interrupted.serve()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, env=environment(), **pipes) as process:
        yield process
        process.stdin.close()
        try:
            process.wait(20)
        finally:
            process.kill()


def answer(child, seconds):
    if not select.select([child.stdout], [], [], seconds)[0]:
        child.kill()
    return child.stdout.readline().decode().strip()


@pytest.mark.parametrize("name", JOBS)
def test_an_interrupt_stops(name, child):
    for delay in 0.02, 0.05, 0.11, 0.23:
        child.stdin.write(f"{name}\n".encode())
        assert answer(child, 900) == "running"
        time.sleep(delay)
        child.send_signal(signal.SIGINT)
        assert answer(child, 30) == "KeyboardInterrupt 0"


SIGNALLED = """
import os, signal, threading, numpy as np
from sparsefold.engine.compiled.jit import kernel
signal.signal(signal.SIGINT, signal.default_int_handler)

def interrupt():
    os.kill(os.getpid(), signal.SIGINT)

def wait_for_the_signal(flags):
    flags[0] = 1
    while flags[1] == 0:
        np.random.random()  # opaque to the compiler, which must read the flag again
    return np.ones(2), np.ones(3)

def call_with_a_signal_pending(compiled):
    flags = np.zeros(2)
    def send():
        while not flags[0]:
            pass
        interrupt()
        flags[1] = 1
    threading.Thread(target=send).start()
    return compiled(flags)

def outcome(job):
    try:
        job()
    except BaseException as error:
        return type(error).__name__
"""


def test_a_signal_that_is_pending_as_a_kernel_returns_arrays():
    program = """
waiting = kernel(wait_for_the_signal)
for _ in range(2):
    print(outcome(lambda: call_with_a_signal_pending(waiting)))"""
    assert run_python(SIGNALLED + program).split() == ["KeyboardInterrupt"] * 2


def test_a_signal_in_a_callback_of_the_compiler_is_not_lost():
    program = """
from numba.core import event
class Dropped:
    def __del__(self):  # Python discards what is raised here, as it does in LLVM's callbacks
        interrupt()
        sum(range(10))
class Once(event.Listener):
    def on_start(self, _):
        self.__dict__.pop("dropped", None)
    on_end = on_start
listener, add = Once(), kernel(lambda x: x + 1)
listener.dropped = Dropped()
event.register("numba:run_pass", listener)
print(outcome(lambda: add(1)), add(2), signal.getsignal(signal.SIGINT).__name__)"""
    assert run_python(SIGNALLED + program) == "KeyboardInterrupt 3 default_int_handler"


def test_a_study_stops_at_an_error_that_an_interrupt_caused():
    def replicate(rng, cause):
        raise SystemError from cause()

    with pytest.raises(KeyboardInterrupt):
        sf.studies.run_study(replicate, {"cause": KeyboardInterrupt}, n_replicates=1)
    with pytest.warns(RuntimeWarning, match="SystemError"):
        sf.studies.run_study(replicate, {"cause": MemoryError}, n_replicates=1)
