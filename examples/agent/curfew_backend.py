"""Makes a Curfew session the shell and the file system of a deepagents agent.

    with curfew_jobs.Session(profile="agent", cwd=project) as shell:
        agent = deepagents.create_deep_agent(model, backend=CurfewBackend(shell))

Its file tools are commands too, so the session's rules hold for them.
"""

import uuid

from curfew_jobs import Result, Session
from deepagents.backends.protocol import (
    ExecuteResponse,
    FileDownloadResponse,
    FileUploadResponse,
)
from deepagents.backends.sandbox import BaseSandbox

# A file tool answers in JSON, with up to 500 KiB of text in it. The profile's 64 KiB would
# cut that, and deepagents itself shortens what the model sees.
OUTPUT = "8M"


class CurfewBackend(BaseSandbox):
    def __init__(self, shell: Session) -> None:
        self._shell, self._id = shell, f"curfew-{uuid.uuid4()}"

    @property
    def id(self) -> str:
        return self._id

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        result = self._shell.run(command, output=OUTPUT, wall=timeout or None)
        remarks = "".join(f"\n[{it}]" for it in [result.message, *result.hints] if it)
        return ExecuteResponse(
            result.stdout + remarks, result.exit_status, result.stdout_truncated
        )

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        write = ["sh", "-c", 'mkdir -p -- "$(dirname -- "$0")" && cat >"$0"']
        return [
            FileUploadResponse(path, error(self._shell.run([*write, path], input=data)))
            for path, data in files
        ]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        def download(path: str) -> FileDownloadResponse:
            result = self._shell.run(["cat", "--", path], binary=True, output="none")
            return FileDownloadResponse(
                path, result.stdout if result.ok else None, error(result)
            )

        return [download(path) for path in paths]


def error(result: Result) -> str | None:
    if result.ok:
        return None
    if result.denials:
        return "permission_denied"
    complaint = result.message or result.stderr or str(result.stdout)
    return "file_not_found" if "No such file" in complaint else complaint
