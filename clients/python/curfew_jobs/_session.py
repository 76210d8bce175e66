"""A shell that lasts from call to call."""

from __future__ import annotations

import concurrent.futures
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

from ._arguments import Command, NoResult, combine, encode, has_value
from ._calls import BinaryResult, Call, Input
from ._generated import Options, PathValue, Result
from ._job import AsyncJob, Handle, Job
from ._pair import PairCheck
from ._plan import Plan, read_plan
from ._session_state import CWD, Draft, State
from ._threads import in_thread, wait_or_cancel

if TYPE_CHECKING:
    from typing import Self

    from typing_extensions import Unpack

H = TypeVar("H", bound=Handle)
Paths = PathValue | Iterable[PathValue] | None
Names = str | Iterable[str] | None


class Session:
    """Carries the directory and the exported variables from call to call, and owns its jobs.

    Every job gets these options, and a call's own are added to them. It raises ValueError
    if they are wrong, or if this host can't honour them.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        for name in ("fresh", "copy_in", "copy_out", "script"):
            if has_value(options, name):
                raise TypeError(f"the option {name!r} does not apply to a session")
        self._callers_cwd, self._pair = os.getcwd(), PairCheck()
        self._state, self._lock = State(), threading.RLock()
        self._cancels: dict[Future[Result], Callable[[], None]] = {}
        self._is_closed = False
        self._options = combine({}, options)
        # Otherwise a job that removed or made a `.git` would move the next one's root.
        self._options["root"] = self._plan_with({})["roots"] or None
        self.plan = self._plan_with({}, pins=True)
        """What each job gets, as `supervisor plan --json` prints it."""

    @property
    def cwd(self) -> str:
        """The directory in which the next command starts."""
        return os.fsdecode(self._state.pairs.get(CWD) or self.plan["cwd"])

    @overload
    def run(
        self,
        command: Command,
        *,
        input: Input = None,
        binary: Literal[True],
        **options: Unpack[Options],
    ) -> BinaryResult: ...
    @overload
    def run(
        self,
        command: Command,
        *,
        input: Input = None,
        binary: Literal[False] = False,
        **options: Unpack[Options],
    ) -> Result: ...
    def run(
        self,
        command: Command,
        *,
        input: Input = None,
        binary: bool = False,
        **options: Unpack[Options],
    ) -> Result:
        """As `curfew_jobs.run`. A `cwd` holds for this call alone, and moves no root."""
        finish, _ = self._call(command, input, binary, options)
        return finish()

    @overload
    async def arun(
        self,
        command: Command,
        *,
        input: Input = None,
        binary: Literal[True],
        **options: Unpack[Options],
    ) -> BinaryResult: ...
    @overload
    async def arun(
        self,
        command: Command,
        *,
        input: Input = None,
        binary: Literal[False] = False,
        **options: Unpack[Options],
    ) -> Result: ...
    async def arun(
        self,
        command: Command,
        *,
        input: Input = None,
        binary: bool = False,
        **options: Unpack[Options],
    ) -> Result:
        """As `run`, for asyncio."""
        finish, cancel = self._call(command, input, binary, options)
        return await wait_or_cancel(in_thread(finish), cancel)

    def start(self, command: Command, **options: Unpack[Options]) -> Job:
        """Starts a background job with the directory and the variables. It changes neither."""
        return self._start_read_only(Job, command, options)

    def astart(self, command: Command, **options: Unpack[Options]) -> AsyncJob:
        """As `start`, for asyncio."""
        return self._start_read_only(AsyncJob, command, options)

    def allow(
        self,
        *,
        read: Paths = None,
        write: Paths = None,
        allow_socket: Paths = None,
        allow_host: Names = None,
        allow_env: Names = None,
    ) -> None:
        """Lets later jobs do more. After a ValueError, nothing has changed."""
        with self._lock:
            grants = self._widening(
                read=read,
                write=write,
                allow_socket=allow_socket,
                allow_host=allow_host,
                allow_env=allow_env,
            )
            self.plan = self._plan_with(grants, pins=True)
            self._options = combine(self._options, grants)

    def close(self) -> None:
        """Ends every job of the session, and returns once they are gone."""
        with self._lock:
            self._is_closed = True
            cancels = self._cancels.copy()
        for cancel in cancels.values():
            cancel()
        concurrent.futures.wait(cancels)

    async def aclose(self) -> None:
        """As `close`, for asyncio."""
        await wait_or_cancel(in_thread(self.close), lambda: None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _widening(self, **grants: object) -> dict[str, Any]:
        """Leaves out what is open already, since an allowlist would close all the rest."""
        plan, held = self.plan, self.plan["enforcement"]
        is_open = {
            "read": plan["read"] is None and not plan["hidden"],
            "write": plan["write"] is None and not plan["hidden"] + plan["read_only"],
            "allow_socket": not {"sockets", "no_outside_sockets"} & held.keys(),
            "allow_host": plan["network"]["reach"] == "all",
        }
        listed = combine({}, grants).items()
        return {
            name: items for name, items in listed if items and not is_open.get(name)
        }

    def _plan_with(self, grants: Mapping[str, object], *, pins: bool = False) -> Plan:
        """With `pins`, the supervisor notes where each path leads, and holds later jobs to it."""
        draft = Draft(self._state)
        with draft.file:
            launch = self._launch(draft.file.fileno())
            plan = read_plan(combine(self._options, grants), **launch)
            if pins:
                draft.merge()
        return plan

    def _launch(self, state_fd: int) -> dict[str, Any]:
        if self._is_closed:
            raise ValueError("the session is closed")
        return {
            "own_fds": {"session_fd": state_fd},
            "cwd": self._callers_cwd,
            "precheck": self._require_intact,
        }

    def _require_intact(self) -> None:
        self._pair.require_unchanged()
        if not os.path.isdir(self._callers_cwd):
            raise NoResult(f"{self._callers_cwd!r}, where the session began, is gone")

    def _draft(self, cwd: object) -> Draft:
        if cwd is None or cwd is False:
            return Draft(self._state)
        path = os.path.expanduser(encode("the option cwd", cwd))
        return Draft(self._state, os.path.join(os.fsencode(self.cwd), path))

    def _own(self, finished: Future[Result], cancel: Callable[[], None]) -> None:
        self._cancels[finished] = cancel
        finished.add_done_callback(self._cancels.pop)

    def _call(
        self, command: Command, input: Input, binary: bool, given: Mapping[str, object]
    ) -> tuple[Callable[[], Result], Callable[[], None]]:
        """Starts a job. Returns what waits for it, and what cancels it."""
        draft, finished = self._draft(given.get("cwd")), Future[Result]()
        try:
            with self._lock:
                options = combine(self._options, {**given, "cwd": None})
                launch = self._launch(draft.file.fileno())
                call = Call(command, input, options, binary=binary, **launch)
                self._own(finished, call.cancel)
        except BaseException:
            draft.file.close()
            raise

        def finish() -> Result:
            with draft.file:
                try:
                    finished.set_result(call.finish())
                except BaseException as error:
                    finished.set_exception(error)
                    raise
                draft.merge()
            return finished.result()

        return finish, call.cancel

    def _start_read_only(
        self, kind: type[H], command: Command, given: Mapping[str, object]
    ) -> H:
        draft = self._draft(given.get("cwd"))
        with draft.file, open(draft.open_read_only(), "rb") as file:
            return self._start(kind, command, given, file.fileno())

    def _start(
        self,
        kind: type[H],
        command: Command,
        given: Mapping[str, object],
        state_fd: int,
    ) -> H:
        with self._lock:
            options = combine(self._options, {**given, "cwd": None})
            if not has_value(given, "output") and self.plan["truncates_output"]:
                # The handle would get the tail only when the job ends.
                options["output"] = "none"
            job = kind(command, options, **self._launch(state_fd))
            self._own(job._finished, job._request_cancel)
        return job
