"""Python processes that start at once. Importing PyTorch takes longer than most commands' work, so it is done once."""

import multiprocessing
import os
import runpy
import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["preloaded"])


class Forked:
    """Like `Popen([sys.executable, *words])`, for a script or `-m MODULE`. It is killed when its `with` block ends.

    `before` is called in the process first. Variables that a library reads on import come too late in `env`.
    """

    def __init__(self, *words, cwd=None, env=None, before=None):
        self._folder = tempfile.TemporaryDirectory()
        self._outputs = [Path(self._folder.name, name) for name in ("stdout", "stderr")]
        for output in self._outputs:
            output.touch()
        start = (list(map(str, words)), cwd or os.getcwd(), dict(env or os.environ), before, self._outputs)
        self._process = CONTEXT.Process(target=_run, args=start)
        self._process.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.wait()
        self._folder.cleanup()

    stdout = property(lambda self: self._outputs[0].read_text("utf-8"))
    stderr = property(lambda self: self._outputs[1].read_text("utf-8"))
    returncode = property(lambda self: self._process.exitcode)

    def until(self, condition):
        while not condition():
            assert self.returncode is None, self.stderr
            time.sleep(0.01)

    def wait(self, timeout=300):
        self._process.join(timeout)
        assert self.returncode is not None, f"It is still running: {self.stderr}"
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self._process.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(words, cwd, env, before, outputs):
    import torch

    for number, output in enumerate(outputs, 1):
        os.dup2(os.open(output, os.O_WRONLY), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    torch.seed()  # as in a new process, so that no test passes because two happen to draw alike
    np.random.seed()
    if before:
        before()
    run, sys.argv = (runpy.run_module, words[1:]) if words[0] == "-m" else (runpy.run_path, words)
    run(sys.argv[0], run_name="__main__")
