"""Runs one command and ends everything that it started: `python reaper.py LIFELINE_FD PROGRAM ARGS...`

A process group is not enough, because agents start their tools in new sessions. The reaper is a process of its own so
that it also cleans up after a `kill -9` of trueloop, which it sees as the lifeline closing.
"""

import contextlib
import os
import select
import signal
import sys
import time

GRACE_SECONDS = 3.0
_PR_SET_CHILD_SUBREAPER = 36


class Reaper:
    def __init__(self, argv: list[str]) -> None:
        self.adopts = _adopt_orphans()
        self.seen: set[object] = set()
        self.code: int | None = None
        self.child = os.posix_spawnp(argv[0], argv, os.environ, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))

    def wait(self, lifeline: int, wakeup: int) -> None:
        while self._reap() and self.code is None:
            ready, _, _ = select.select([lifeline, wakeup], [], [], None if self.adopts else 0.5)
            if lifeline in ready:
                return
            if ready and signal.SIGTERM in os.read(wakeup, 4096):
                return
            if not self.adopts:
                self._signal_all(0)  # Remembers descendants while their parents still lead to them.

    def end_all(self) -> None:
        """End every process that the command started. TERM comes first, so that agents can save their state."""
        if self.adopts and not self._reap():
            return
        self._signal_all(signal.SIGTERM)
        deadline = time.monotonic() + GRACE_SECONDS
        while self._signal_all(0 if time.monotonic() < deadline else signal.SIGKILL):
            time.sleep(0.02)
        self._reap()

    def _reap(self) -> bool:
        """Collect the children that have ended. False when none is left."""
        try:
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    break
                if pid == self.child:
                    code = os.waitstatus_to_exitcode(status)
                    self.code = code if code >= 0 else 128 - code
        except ChildProcessError:
            return False
        return True

    def _signal_all(self, number: int) -> bool:
        """False when there was nobody left to signal."""
        import psutil  # Most commands leave nothing behind, and need not pay for the import.

        known = {process for process in self.seen if isinstance(process, psutil.Process)}
        self.seen = set()
        for process in known.union(psutil.Process().children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                if process.status() != psutil.STATUS_ZOMBIE:
                    process.send_signal(number)
                    self.seen.add(process)
        return bool(self.seen)


def _adopt_orphans() -> bool:
    """On Linux, a descendant whose parent ends becomes our child instead of init's."""
    if sys.platform != "linux":
        return False
    import ctypes

    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def main(lifeline: int, argv: list[str]) -> int:
    os.set_inheritable(lifeline, False)
    wakeup, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    try:
        reaper = Reaper(argv)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
    reaper.wait(lifeline, wakeup)
    reaper.end_all()
    return 128 + signal.SIGKILL if reaper.code is None else reaper.code


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
