"""Running the `trueloop` command in a process that is forked from one which has imported it already.

Importing takes a second, and the tests run the command a thousand times. The process is a real one, with its own
variables, folder, session and pipes. `Project.start` starts a new interpreter, for tests of starting and killing.
"""

import atexit
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

_COMMANDS = [f"trueloop.cli.{name}" for name in ("content", "improving", "loops", "runs")]
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["pytest", "alembic.command", "sqlalchemy.dialects.sqlite", *_COMMANDS])


def run(args, *, cwd, env, stdin, timeout):
    """Returns the exit code, and the text of stdout and stderr."""
    (child_in, to_child), (from_out, child_out), (from_err, child_err) = (_forks.Pipe(duplex=False) for _ in range(3))
    process = _forks.Process(target=_be_the_command, args=(args, cwd, env, (child_in, child_out, child_err)))
    process.start()
    for end in (child_in, child_out, child_err):
        end.close()
    with ThreadPoolExecutor(3) as pool:
        pool.submit(_write, to_child, stdin)
        out, err = pool.submit(_read, from_out), pool.submit(_read, from_err)
        try:
            process.join(timeout)
            assert process.exitcode is not None, f"trueloop {args} did not end in {timeout} seconds"
        finally:
            if process.exitcode is None:
                os.killpg(process.pid, signal.SIGKILL)
        return process.exitcode, out.result(), err.result()


def _write(end, text):
    with end, open(end.fileno(), "w", closefd=False) as pipe:
        pipe.write(text)


def _read(end):
    with end, open(end.fileno(), closefd=False) as pipe:
        return pipe.read()


def _be_the_command(args, cwd, env, streams):
    from trueloop.cli import main

    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, end in enumerate(streams):
        os.dup2(end.fileno(), number)
        end.close()
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
    sys.argv = ["trueloop", *args]
    try:
        main()
    finally:  # What an interpreter does as it ends, and a forked process leaves out.
        threading._shutdown()
        atexit._run_exitfuncs()
