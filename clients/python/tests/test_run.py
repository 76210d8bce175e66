"""run, arun and check."""

import asyncio
import dataclasses
import os
import pickle
import signal
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from typing import Any

from curfew_jobs import Finding, Result, Usage, arun, check, run
from support import HANG, STUBBORN, InFolder, wait_until

# None of these can end before all 50 have begun.
MEET = "touch {0}.here; cat gate; printf {0}"


class Results(InFolder):
    def test_a_failed_job_is_a_result(self) -> None:
        result = run("echo é; echo oops >&2; exit 3")
        self.assertEqual((result.stdout, result.stderr), ("é\n", "oops\n"))
        self.assertEqual((result.ok, result.exit_status), (False, 3))
        self.assertTrue(run(["true"]).ok)
        self.assertEqual(run(["absent"]).outcome, "not_started")
        self.assertEqual(run("nohup true").findings[0].line, 1)

    def test_a_limit_is_a_result(self) -> None:
        result = run(["job", "hang"], wall=timedelta(milliseconds=100))
        self.assertEqual((result.ok, result.limit), (False, "wall_time"))
        self.assertEqual(result.enforcement["wall"]["value"], 0.1)
        self.assertGreaterEqual(result.usage.wall_seconds or 0, 0.1)

    def test_the_types_have_the_fields_that_the_supervisor_writes(self) -> None:
        result = run(["true"])
        for record, raw in [(Result, result.raw), (Usage, result.raw["usage"])]:
            names = {field.name for field in dataclasses.fields(record)}
            self.assertEqual(names - {"raw"}, set(raw))
        self.assertEqual(pickle.loads(pickle.dumps(result)), result)

    def test_fields_of_a_later_release_are_kept(self) -> None:
        raw = {**run("nohup true").raw, "new": 1, "raw": 2, "outcome": "novel"}
        raw["usage"]["new"] = raw["findings"][0]["new"] = 3
        result = Result.from_json(raw)
        self.assertEqual((result.raw["new"], result.usage.raw["new"]), (1, 3))
        self.assertIsInstance(result.findings[0], Finding)
        self.assertFalse(result.ok)


class Commands(InFolder):
    def test_text_can_be_longer_than_an_argument(self) -> None:
        body = "a line of a heredoc\n" * 150_000
        text = f"cat >file <<'END'\n{body}END\ncat"
        self.assertEqual(run(text, input="input").stdout, "input")
        self.assertEqual(Path("file").read_text(), body)
        self.assertEqual(check(text + "\nnohup true").findings[0].line, 150_004)
        self.assertIn("--wall", run(text, wall=0).message or "")

    def test_long_text_means_what_short_text_does(self) -> None:
        for text in (
            "printf 'a\r\nb' #\r\n",
            "printf 'a\r\n'; printf b\r",
            "\ufeffecho a 2>/dev/null; echo $?",
        ):
            short, long = run(text), run(text.replace(" ", " " * 40_000, 1))
            self.assertEqual(long.stdout, short.stdout)
        self.assertEqual(check("#" * 40_000 + "\r\nnohup a\r\n").findings[0].line, 2)

    def test_words_past_the_kernels_limits_are_named(self) -> None:
        self.assertEqual(len(run(["echo", *["x"] * 50_000]).stdout), 100_000)
        for words in (["x" * 200_000], ["x" * 100_000] * 100):
            result = run(["echo", *words])
            self.assertEqual((result.outcome, result.exit_status), ("not_started", 126))
            self.assertIn("longer than the kernel allows", result.message or "")

    def test_what_no_program_can_be_given_is_a_result(self) -> None:
        for result, cause in [
            (run("touch ran; echo \0"), "NUL"),
            (run(["touch", "ran\0"]), "NUL"),
            (run("touch ran", env={"A": "\0"}), "env holds a NUL"),
            (run("touch ran", env={"A=B": "C"}), "A=B"),
            (run("touch ran \ud800"), "cannot be encoded"),
            (run([]), "no command"),
        ]:
            self.assertEqual((result.outcome, result.exit_status), ("error", 125))
            self.assertIn(cause, result.message or "")
        self.assertEqual(os.listdir(), [])

    def test_a_command_is_never_taken_for_an_option(self) -> None:
        for command in (["--version"], ["doctor"], "--version", "-x", "+x"):
            self.assertEqual(run(command).exit_status, 127, command)
        self.assertEqual(run(["echo", "--json"]).stdout, "--json\n")

    def test_bytes_and_paths_arrive_unchanged(self) -> None:
        os.mkdir(b"--\xff")
        result = run([b"touch", b"\xfe", Path("p")], cwd=b"--\xff")
        self.assertTrue(result.ok, result.message)
        self.assertEqual(sorted(os.listdir(b"--\xff")), [b"p", b"\xfe"])

    def test_input_need_not_be_read(self) -> None:
        data = bytes(range(256)) * 20_000
        self.assertEqual(run(["wc", "-c"], input=data).stdout, f"{len(data)}\n")
        self.assertTrue(run(["true"], input=data).ok)
        self.assertEqual(run(["cat", "/dev/stdin"], input="").stdout, "")

    def test_input_is_a_regular_file_that_cannot_grow(self) -> None:
        code = (
            "import mmap, os; size = os.fstat(0).st_size;"
            "print(mmap.mmap(0, size, access=mmap.ACCESS_READ)[:], os.read(0, size))"
        )
        result = run([sys.executable, "-c", code], input="ab")
        self.assertEqual(result.stdout, "b'ab' b'ab'\n")
        grown = run("printf 123 >&0 || wc -c </dev/stdin", input="ab")
        self.assertEqual(grown.stdout, "2\n")

    def test_stdout_can_be_exact_bytes(self) -> None:
        data = bytes(range(256)) * 100 + b"\x1b[1ma\rb\r\n"
        text = "cat; echo é >&2; exit 3"
        for result in (
            run(text, input=data, binary=True),
            run(text, input=data, binary=True, profile="agent"),
            asyncio.run(arun(text, input=data, binary=True)),
        ):
            self.assertEqual((result.stdout, result.stderr), (data, "é\n"))
            self.assertEqual(result.exit_status, 3)
        for refused in (run("\0", binary=True), run("true", wall=0, binary=True)):
            self.assertEqual((refused.outcome, refused.stdout), ("error", b""))


class Options(InFolder):
    def test_no_variable_stands_on_a_command_line(self) -> None:
        secret = f"made-up-{uuid.uuid4()}"
        text = 'echo "$A"; cat /proc/[0-9]*/cmdline 2>/dev/null'
        shown = run(text, env={"A": secret}, output="none").stdout
        self.assertIn("--parent=", shown)
        self.assertEqual(shown.count(secret), 1)

    def test_cpus_can_be_a_list(self) -> None:
        cpus = sorted(os.sched_getaffinity(0))[:2]
        self.assertEqual(run(["nproc"], cpus=cpus).stdout, f"{len(cpus)}\n")
        self.assertEqual(run(["nproc"], cpus=cpus[:1]).stdout, "1\n")
        self.assertEqual(run(["true"], cpus=[]).outcome, "error")

    def test_a_mistake_in_the_call_is_named(self) -> None:
        mistakes: list[tuple[dict[str, Any], str]] = [
            ({"memroy": 1}, "'memroy'; did you mean 'memory'"),
            ({"timeout": None}, "'timeout'; did you mean 'wall'"),
            ({"scratch": "no"}, "scratch is True or False"),
            ({"wall": True}, "wall takes"),
            ({"cwd": ["a", "b"]}, "cwd takes"),
            ({"input": 5}, "input is text or bytes"),
            ({"input": "", "stdin": "file"}, "give one"),
        ]
        for options, words in mistakes:
            with self.assertRaisesRegex(TypeError, words):
                run("true", **options)

    def test_values_are_spelt_as_the_supervisor_reads_them(self) -> None:
        result = run(
            'echo "$A,$B"',
            env={"A": "--x=y", "B": 7},
            wall=float("inf"),
            cpu=1e3,
            idle=None,
        )
        self.assertEqual(result.stdout, "--x=y,7\n")
        self.assertNotIn("wall", result.enforcement)
        self.assertEqual(result.enforcement["cpu"]["value"], 1000)
        self.assertEqual(run("sleep 60", wall=1e-5).limit, "wall_time")

    def test_false_turns_off_what_a_profile_turns_on(self) -> None:
        Path("flags").write_text("--scratch --env A=1\n")
        text = 'echo "${HOME:+home},$A"'
        self.assertEqual(run(text, profile="./flags").stdout, "home,1\n")
        plain = run(text, profile="./flags", scratch=False, env=False)
        self.assertEqual(plain.stdout, ",\n")

    def test_false_is_not_a_file(self) -> None:
        self.assertEqual(run("cat", input="a", stdin=False).stdout, "a")

    def test_an_empty_list_never_widens_access(self) -> None:
        empties: list[tuple[dict[str, Any], str]] = [
            ({"allow_host": []}, 'allow_host is empty.*network="none"'),
            ({"allow_host": iter(())}, "allow_host is empty"),
            ({"allow_socket": set()}, "allow_socket is empty.*no_outside_sockets"),
            ({"root": {}}, "root is empty"),
        ]
        for options, words in empties:
            result = run("touch ran", **options)
            self.assertEqual(result.outcome, "error")
            self.assertRegex(result.message or "", words)
        self.assertFalse(check("true", root=[]).allowed)
        self.assertEqual(os.listdir(), [])
        self.assertTrue(run("true", env={}, allow_env=[], hide=[]).ok)

    def test_fds_reach_the_supervisor(self) -> None:
        with open("file", "wb") as file:
            fd = file.fileno()
            self.assertTrue(run(f"echo one >/dev/fd/{fd}", pass_fd=fd).ok)
        with open("file", "rb") as file:
            named = run(["cat"], stdin=f"/dev/fd/{file.fileno()}")
        self.assertEqual(named.stdout, "one\n")
        self.assertIn("fd 999", run("true", pass_fd=999).message or "")

    def test_check_runs_nothing(self) -> None:
        verdict = check("touch ran; nohup true")
        self.assertFalse(verdict.allowed)
        self.assertEqual(verdict.findings[0].rule, "shell.blocked_command.nohup")
        self.assertTrue(check(["nohup", "touch", "ran"], allow="shell").allowed)
        self.assertIn("nonsense", check("true", allow="nonsense").error or "")
        self.assertFalse(check("\0").allowed)
        self.assertEqual(os.listdir(), [])


class Lifetimes(InFolder):
    def open_gate_for_fifty(self) -> None:
        wait_until(lambda: len(list(self.folder.glob("*.here"))) == 50)

        # Each opening lets those go that wait at the FIFO.
        def all_passed() -> bool:
            os.close(os.open("gate", os.O_RDWR))
            return not self.processes()

        wait_until(all_passed)

    def test_fifty_threads_run_at_once(self) -> None:
        os.mkfifo("gate")
        with ThreadPoolExecutor(50) as pool:
            results = pool.map(lambda n: run(MEET.format(n), wall=45), range(50))
            self.open_gate_for_fifty()
        self.assertEqual([r.stdout for r in results], [str(n) for n in range(50)])

    def test_fifty_tasks_run_at_once(self) -> None:
        async def main() -> list[Result]:
            jobs = asyncio.gather(*(arun(MEET.format(n), wall=45) for n in range(50)))
            await asyncio.to_thread(self.open_gate_for_fifty)
            return await jobs

        os.mkfifo("gate")
        results = asyncio.run(main())
        self.assertEqual([r.stdout for r in results], [str(n) for n in range(50)])

    def test_a_task_cancelled_twice_ends_after_its_job(self) -> None:
        async def main() -> None:
            task = asyncio.create_task(arun(STUBBORN, cancel_grace=0.3))
            await asyncio.to_thread(self.wait_for_file)
            task.cancel()
            await asyncio.sleep(0)
            task.cancel()
            with self.assertRaises(asyncio.CancelledError):
                await task
            self.assertEqual(self.processes(), [])

        asyncio.run(main())

    def test_an_interrupt_is_raised_once_the_job_is_gone(self) -> None:
        def interrupt() -> None:
            self.wait_for_file()
            signal.pthread_kill(main, signal.SIGUSR1)

        main = threading.get_ident()
        before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGUSR1, before)
        threading.Thread(target=interrupt).start()
        with self.assertRaises(KeyboardInterrupt):
            run(STUBBORN, cancel_grace=0.5)

    def test_a_killed_caller_leaves_nothing(self) -> None:
        code = f"import curfew_jobs; curfew_jobs.run({HANG!r})"
        with subprocess.Popen([sys.executable, "-c", code]) as caller:
            self.wait_for_file()
            caller.kill()
        wait_until(lambda: not self.processes())
