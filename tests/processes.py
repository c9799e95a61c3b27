"""Waiting for, and on, the processes that a test has started."""

import os
import subprocess
import time
from contextlib import contextmanager, suppress
from uuid import uuid4

import psutil


def wait_for(condition, what, seconds=600):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.1)
    return found


class Command(subprocess.Popen):
    """Marks its environment, by which its descendants are known even once they are orphans."""

    def __init__(self, words, env=os.environ, **options):
        self.mark = uuid4().hex
        super().__init__(list(map(str, words)), env={**env, "PLAT_TEST_MARK": self.mark}, **options)

    def family(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("PLAT_TEST_MARK") == self.mark:
                    found.append(process)
        return found

    def until(self, condition, what):
        found = wait_for(lambda: condition() or self.poll() is not None, what)
        assert self.poll() is None, f"the command ended before {what}"
        return found


@contextmanager
def started(words, **options):
    command = Command(words, **options)
    try:
        yield command
    finally:
        for process in command.family():
            with suppress(psutil.Error):
                process.kill()
        command.wait()
