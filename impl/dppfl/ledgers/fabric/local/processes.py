"""Starts and stops a network's processes, from any process, through lock files.

Each one inherits a lock on a file that holds its id. While the lock is held the id is its own, so
a stale file can never get an innocent process killed. Run as a script, this is the watchdog, and
imports only the standard library.
"""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

WATCHDOG = "watchdog"


def try_lock(path: Path) -> int | None:
    """A descriptor that holds the file's lock until it is closed, or None if another does."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


class Processes:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _file(self, name: str) -> Path:
        return self._folder / f"{name}.pid"

    def id_of(self, name: str) -> int | None:
        """The process's id, or None if it is not running."""
        while True:
            try:
                with self._file(name).open() as file:
                    try:
                        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    except BlockingIOError:
                        if written := file.read().strip():
                            return int(written)
                    else:
                        return None
            except FileNotFoundError:
                return None
            time.sleep(0.01)

    def start(
        self,
        name: str,
        command: Sequence[str | Path],
        log: Path,
        environment: Mapping[str, str] | None = None,
        stdin: int = subprocess.DEVNULL,
    ) -> None:
        """Does nothing if it is running already."""
        while (lock := try_lock(self._file(name))) is None:
            if self.id_of(name) is not None:
                return
        try:
            os.ftruncate(lock, 0)
            with log.open("ab") as output:
                # It writes its own id, in case we are killed before we could.
                process = subprocess.Popen(
                    ["/bin/sh", "-c", 'echo $$ > "$0" && exec "$@"', self._file(name), *command],
                    stdin=stdin,
                    stdout=output,
                    stderr=output,
                    env=environment,
                    pass_fds=[lock],
                    start_new_session=True,
                )
        finally:
            os.close(lock)
        threading.Thread(target=process.wait, daemon=True).start()

    def kill(self, names: Sequence[str]) -> None:
        self._signal(names, signal.SIGKILL, seconds=60)

    def stop(self, names: Sequence[str]) -> None:
        self._signal(names, signal.SIGTERM, seconds=3)
        self.kill(names)

    def _signal(self, names: Iterable[str], number: signal.Signals, seconds: float) -> None:
        running = {name: id_ for name in names if (id_ := self.id_of(name)) is not None}
        for id_ in running.values():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(id_, number)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and any(self.id_of(name) for name in running):
            time.sleep(0.02)

    def watch(self, names: Sequence[str], log: Path) -> int:
        """Have the processes killed once the descriptor returned is closed, as death does."""
        reading, writing = os.pipe()
        command = [sys.executable, "-I", "-S", __file__, str(self._folder), *names]
        try:
            self.start(WATCHDOG, command, log, stdin=reading)
        finally:
            os.close(reading)
        return writing


if __name__ == "__main__":
    sys.stdin.read()
    Processes(Path(sys.argv[1])).kill(sys.argv[2:])
