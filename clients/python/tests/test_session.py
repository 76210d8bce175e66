"""Session."""

import asyncio
import os
import subprocess
import sys
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from curfew_jobs import Session
from support import HANG, HANG_TIMEOUT, InFolder, wait_until


class State(InFolder):
    def test_the_directory_and_variables_carry_over(self) -> None:
        for program in ("bash", "dash"):
            with Session(profile="agent", shell=program) as shell:
                shell.run("mkdir -p \"it's\"; cd it*; export A='1\n2' B=2; C=3; false")
                shell.run("unset B HOME; exit 4")
                shown = shell.run('echo "${PWD##*/},$A,${B-no},${C-no},${HOME-no}"')
                self.assertEqual(shown.stdout, "it's,1\n2,no,no,no\n")
                self.assertEqual(shell.cwd, str(self.folder / "it's"))
                self.assertEqual(shell.run(["printenv", "A"]).stdout, "1\n2\n")
                self.assertEqual(
                    shell.run("pwd; cd /", cwd="..").stdout, f"{self.folder}\n"
                )
                self.assertEqual(shell.start("cd /; echo $A").wait().stdout, "1 2\n")
                self.assertFalse(shell.run("true", cwd="absent").ok)
                self.assertEqual(shell.cwd, str(self.folder / "it's"))

    def test_a_virtual_environment_is_entered_and_left(self) -> None:
        with Session(profile="agent") as shell:
            before = shell.run("echo $PATH").stdout
            shell.run(
                f"{sys.executable} -m venv --without-pip .venv; . .venv/bin/activate"
            )
            inside = shell.run("command -v python").stdout
            self.assertEqual(inside, f"{self.folder}/.venv/bin/python\n")
            self.assertTrue(shell.run("deactivate").ok)
            self.assertEqual(shell.run("echo $PATH$VIRTUAL_ENV").stdout, before)

    def test_line_numbers_and_bytes_are_the_commands_own(self) -> None:
        with Session(profile="agent") as shell:
            shell.run("cd .; export A=$'1\\n2'")
            self.assertIn("line 2: absent", shell.run("true\nabsent").stdout)
            self.assertEqual(shell.run("true\ngit push -f x").findings[0].line, 2)
            data = bytes(range(256)) * 2
            self.assertEqual(shell.run("cat", input=data, binary=True).stdout, data)

    def test_no_proxy_port_goes_stale(self) -> None:
        with Session(profile="agent", allow_host="a.test") as shell:
            shell.run('export JAVA_TOOL_OPTIONS="$JAVA_TOOL_OPTIONS -Xmx1g"')
            for _ in range(3):
                port, options = shell.run(
                    "echo ${HTTP_PROXY##*:}; echo $JAVA_TOOL_OPTIONS"
                ).stdout.splitlines()
                self.assertRegex(options, f"http.proxyPort={port} .*-Xmx1g$")

    def test_calls_at_once_each_keep_their_variable(self) -> None:
        meet = "touch {0}.here; until set -- *.here; [ $# = 8 ]; do sleep 0.02; done"
        with Session(profile="agent") as shell, ThreadPoolExecutor(8) as pool:
            list(
                pool.map(
                    shell.run, [f"{meet}; export V{n}={n}".format(n) for n in range(8)]
                )
            )
            self.assertEqual(shell.run("echo $V0$V3$V7").stdout, "037\n")

    def test_many_calls_leave_no_fd_and_no_thread(self) -> None:
        def held() -> tuple[int, int]:
            return len(os.listdir("/proc/self/fd")), threading.active_count()

        before = held()
        with Session() as shell:
            for _ in range(50):
                shell.run("export A=$RANDOM")
                shell.start("true").wait()
            wait_until(lambda: held() == before)


class Bounds(InFolder):
    def setUp(self) -> None:
        super().setUp()
        for name in ("repo/.git", "repo/sub/.git", "outside"):
            os.makedirs(name)

    def test_nothing_that_a_job_does_widens_the_next(self) -> None:
        with Session(profile="agent", write=False, cwd="repo/sub") as shell:
            self.assertTrue(shell.run("mv .git gone; cd ../../outside").ok)
            shell.run(
                f"export CURFEW_POLICY=off CURFEW_PROFILE=ci TMPDIR={self.folder}"
            )
            self.assertEqual(shell.run("touch file ../repo/file").exit_status, 1)
            self.assertEqual(shell.run("git push -f x").outcome, "blocked")
        self.assertEqual(list(self.folder.rglob("file")), [])

    def test_no_job_runs_after_one_changed_what_confines_it(self) -> None:
        Path("flags").write_text("--wall 40\n")
        for change in ("echo --policy off >>flags", "rmdir outside; ln -s / outside"):
            with Session(profile="./flags", root=[".", "outside"]) as shell:
                self.assertTrue(shell.run(change).ok)
                self.assertIn("has changed", shell.run("true").message or "")

    def test_allow_widens_and_never_narrows(self) -> None:
        variables = {"HOME": str(self.folder), "MADE_UP_TOKEN": "x"}
        with (
            mock.patch.dict(os.environ, variables),
            Session(profile="agent", write=False, cwd="repo") as shell,
        ):
            [denial] = shell.run("touch ~/outside/file").denials
            self.assertEqual(denial.allow, ["--write", f"{self.folder}/outside"])
            with self.assertRaisesRegex(ValueError, "No such file"):
                shell.allow(write="absent/file", allow_env="MADE_UP_TOKEN")
            self.assertFalse(shell.run("printenv MADE_UP_TOKEN").ok)
            shell.allow(
                write=["~/outside"], allow_env="MADE_UP_TOKEN", allow_host="a.test"
            )
            result = shell.run("touch ~/outside/file && printenv MADE_UP_TOKEN")
            self.assertTrue(result.ok and "allow_host" not in result.enforcement)

    def test_wrong_options_are_refused_at_once(self) -> None:
        self.assertRaisesRegex(ValueError, "--wall", Session, wall=0)
        self.assertRaisesRegex(ValueError, "POSIX", Session, shell="fish")
        self.assertRaisesRegex(TypeError, "fresh", Session, fresh=True)


class Lifetimes(InFolder, unittest.IsolatedAsyncioTestCase):
    def test_closing_ends_every_job(self) -> None:
        with ThreadPoolExecutor() as pool, Session(profile="agent") as shell:
            server = shell.start(HANG)
            self.assertEqual(server.stdout.readline(HANG_TIMEOUT), "ready\n")
            self.wait_for_file()
            os.remove("begun")
            call = pool.submit(shell.run, HANG)
            self.wait_for_file()
        self.assertEqual(
            [call.result().outcome, server.wait().outcome], ["cancelled"] * 2
        )
        self.assertRaisesRegex(ValueError, "closed", shell.run, "true")

    def test_killing_its_process_leaves_nothing(self) -> None:
        code = f"import curfew_jobs; s = curfew_jobs.Session(); s.start({HANG!r}); s.run('sleep 60')"
        with subprocess.Popen([sys.executable, "-c", code]) as caller:
            self.wait_for_file()
            caller.kill()
        wait_until(lambda: not self.processes())

    async def test_it_works_with_asyncio(self) -> None:
        async with Session(profile="agent") as shell:
            await shell.arun("export A=1")
            server = shell.astart(f"echo $A; {HANG}")
            self.assertEqual(await server.stdout.readline(), "1\n")
            call = asyncio.create_task(shell.arun("touch called; sleep 60"))
            await asyncio.to_thread(self.wait_for_file, "called")
            call.cancel()
            await asyncio.wait([call])
            self.assertTrue(call.cancelled() and not server.done)
