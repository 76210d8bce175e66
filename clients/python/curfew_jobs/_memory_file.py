"""Data for the supervisor that no other process can find: not on a command line or in a folder."""

import fcntl
import os
from typing import IO


def memory_file(data: bytes, *, fixed_size: bool = False) -> IO[bytes]:
    """A regular file with no name that holds `data`, ready to be read from its start.

    With `fixed_size`, a job that gets the file can't use it to hold memory past its limits.
    """
    file: IO[bytes]
    if hasattr(os, "memfd_create"):
        fd = os.memfd_create("curfew-jobs", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        file = open(fd, "r+b")  # noqa: SIM115
    else:
        # A Python that was built for an old C library, as conda's are, lacks the call.
        import tempfile

        file, fixed_size = tempfile.TemporaryFile(), False  # noqa: SIM115
    try:
        file.write(data)
        file.seek(0)
        if fixed_size:
            fcntl.fcntl(file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_GROW)
    except BaseException:
        file.close()
        raise
    return file
