"""What a session carries. The supervisor reads and writes it; here it is only kept and merged."""

import os
import threading

from ._memory_file import memory_file

CWD = b"cwd"


class State:
    """Pairs of a key and a value. In a file, a NUL follows each."""

    def __init__(self) -> None:
        self.pairs: dict[bytes, bytes] = {}
        self.lock = threading.Lock()


class Draft:
    """One job's copy of the state. With `cwd`, that job alone starts elsewhere."""

    def __init__(self, state: State, cwd: bytes | None = None) -> None:
        self._state, self._keeps_cwd = state, cwd is not None
        with state.lock:
            self._before = state.pairs | ({} if cwd is None else {CWD: cwd})
        self.file = memory_file(b"".join(b"%b\0%b\0" % p for p in self._before.items()))

    def merge(self) -> None:
        """Takes only what the job changed, so that jobs at once don't undo each other."""
        fd = self.file.fileno()
        fields = os.pread(fd, os.fstat(fd).st_size, 0).split(b"\0")
        if len(fields) < 2:
            # The supervisor was killed as it wrote.
            return
        after = dict(zip(fields[:-1:2], fields[1:-1:2]))
        with self._state.lock:
            for key in {*self._before, *after} - ({CWD} if self._keeps_cwd else set()):
                if key not in after:
                    self._state.pairs.pop(key, None)
                elif after[key] != self._before.get(key):
                    self._state.pairs[key] = after[key]

    def open_read_only(self) -> int:
        """An fd on which the supervisor restores the state, and saves none."""
        return os.open(f"/proc/self/fd/{self.file.fileno()}", os.O_RDONLY)
