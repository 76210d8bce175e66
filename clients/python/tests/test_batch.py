"""run_many and curfew-batch."""

import itertools
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from curfew_jobs import Case, Done, run_many
from support import InFolder, wait_until

BATCH = [sys.executable, "-c", "from curfew_jobs._batch.command import main; main()"]


def run_one(**fields: Any) -> Done:
    [done] = run_many([Case(id=1, **fields)])
    return done


def jobs_folders() -> list[Path]:
    return list(Path(os.environ["TMPDIR"]).glob("curfew-*"))


class Many(InFolder):
    def tearDown(self) -> None:
        self.assertEqual(jobs_folders(), [])

    def test_files_go_in_and_come_out(self) -> None:
        data = bytes(range(256))
        done = run_one(
            command="./a/run >'x:y'; cat - b >out; ln -s /etc/passwd link; mkfifo fifo",
            files={"a/run": "#!/bin/sh\necho é", "b": data},
            input=data,
            collect=["x:y", "out", "link", "fifo", "absent"],
        )
        self.assertEqual(done.files, {"x:y": "é\n".encode(), "out": data * 2})
        reasons = [file.reason for file in done.result.copied_out]
        self.assertEqual(reasons, [None, None, "link", "not_regular", "missing"])
        self.assertEqual(done.result.profile, "untrusted")
        many = run_one(command="ls | wc -l", files={str(n): "" for n in range(1500)})
        self.assertEqual(many.result.stdout, "1500\n")

    def test_a_python_case_has_its_interpreter_its_input_and_a_pool(self) -> None:
        code = (
            "import multiprocessing as m, os\n"
            "print(m.Pool(2).map(abs, [-1]), os.read(0, os.fstat(0).st_size))"
        )
        for isolate in ("never", "auto"):
            done = run_one(
                command=[sys.executable, "main.py"],
                files={"main.py": code},
                input="in",
                # Another uid could not enter a private folder that holds this Python.
                options={"isolate": isolate, "user": False},
            )
            self.assertEqual(done.result.stdout, "[1] b'in'\n", done.result)

    def test_cases_are_read_lazily_and_closing_ends_them(self) -> None:
        numbers = itertools.count()
        cases = (Case(id=n, command="sleep 60" if n != 1 else "true") for n in numbers)
        finished = run_many(cases, jobs=2)
        self.assertEqual(next(finished).id, 1)
        finished.close()
        self.assertLess(next(numbers), 7)

    def test_a_verdict_is_not_retried(self) -> None:
        os.mkdir("log", 0o777)
        os.chmod("log", 0o777)
        text = f"mktemp -p {self.folder}/log; exit 125"
        self.assertEqual(
            run_one(command=text, options={"write": "log"}).result.exit_code, 125
        )
        self.assertEqual(len(os.listdir("log")), 1)

    def test_our_own_error_is_retried(self) -> None:
        launcher = Path(sys.modules["curfew_jobs"].SUPERVISOR).with_name("launcher")
        Path("once").write_text(
            f'#!/bin/sh\nmkdir {self.folder}/seen 2>&- || exec {launcher} "$@"'
        )
        os.chmod("once", 0o755)
        done = run_one(
            command="true", options={"launcher": "./once", "isolate": "never"}
        )
        self.assertTrue(done.result.ok and os.path.isdir("seen"), done.result)

    def test_pinned_jobs_have_a_core_each(self) -> None:
        cases = [Case(id=n, command="nproc") for n in range(4)]
        self.assertEqual({d.result.stdout for d in run_many(cases, pin=True)}, {"1\n"})

    def test_bad_input_is_named_and_loses_no_result(self) -> None:
        def cases() -> Iterator[Case]:
            yield from (Case(id=n, command="true") for n in (1, 2, 1))

        ids: list[object] = []
        with self.assertRaisesRegex(ValueError, "id 1"):
            ids.extend(done.id for done in run_many(cases()))
        self.assertCountEqual(ids, [1, 2])
        self.assertRaisesRegex(ValueError, "--wall", run_many, [], wall=0)
        for name in ("../x", "/x", "", "x/"):
            self.assertRaisesRegex(
                ValueError, "inside", Case, id=1, command="", files={name: ""}
            )

    def test_an_executor_runs_them(self) -> None:
        cases = [
            Case(id=n, command="cat a >b", files={"a": str(n)}, collect=["b"])
            for n in range(9)
        ]
        with ProcessPoolExecutor(2) as executor:
            found = {d.id: d.files["b"] for d in run_many(cases, executor=executor)}
        self.assertEqual(found, {n: b"%d" % n for n in range(9)})


class Command(InFolder):
    def batch(self, *flags: str) -> subprocess.CompletedProcess[str]:
        words = [*BATCH, "cases.jsonl", "--out", "results.jsonl", *flags]
        return subprocess.run(words, capture_output=True, text=True, check=False)

    def results(self) -> list[Any]:
        return [
            json.loads(line) for line in Path("results.jsonl").read_text().splitlines()
        ]

    def test_a_bad_line_is_named_and_the_others_run(self) -> None:
        lines = [
            '\ufeff{"id": "a", "command": "cat f >g", "files": {"f": {"base64": "/w=="}}, "collect": ["g"]}',
            "",
            '{"id": "a", "command": "true"}',
            '{"id": 2, "command": ["sleep", 9], "options": {"wall": 0.05}}',
            "{broken",
            '{"id": 3}',
            '{"id": 4, "command": "true", "options": {"memroy": 1}}',
            "[" * 100_000,
            '{"id": 5, "command": "true", "files": {"../x": ""}}',
            '{"id": "é", "command": "cat; exit 3", "input": "ü"}',
        ]
        Path("cases.jsonl").write_bytes("\r\n".join(lines).encode())
        finished = self.batch("--cpu", "2")
        *complaints, summary = finished.stderr.splitlines()
        self.assertEqual(
            [c.split()[2] for c in complaints], ["3:", "5:", "6:", "7:", "8:", "9:"]
        )
        for part in ("3 done", "1 ok", "1 failed", "1 wall_time", "bad lines: 6"):
            self.assertIn(part, summary)
        results = {line["id"]: line for line in self.results()}
        self.assertEqual(results["a"]["files"], {"g": {"base64": "/w=="}})
        self.assertEqual(
            (results["é"]["result"]["stdout"], finished.returncode), ("ü", 1)
        )

    def test_it_carries_on_after_any_kill(self) -> None:
        cases = (json.dumps({"id": n, "command": "sleep 0.01"}) for n in range(200))
        Path("cases.jsonl").write_text("\n".join(cases))
        out = Path("results.jsonl")
        out.touch()
        for number in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
            size, words = (
                out.stat().st_size,
                [*BATCH, "cases.jsonl", f"--out={out}", "--jobs=2"],
            )
            with subprocess.Popen(
                words, stderr=subprocess.DEVNULL, start_new_session=True
            ) as batch:
                wait_until(lambda size=size: out.stat().st_size > size)  # type: ignore[misc]
                os.killpg(batch.pid, number)
            if number == signal.SIGKILL:
                wait_until(lambda: not jobs_folders())
            self.assertEqual(
                (jobs_folders(), abs(batch.returncode) % 128), ([], number)
            )
            os.truncate(out, out.stat().st_size - 20)
        self.assertEqual(self.batch().stderr, "curfew-batch: 200 done: 200 ok\n")
        self.assertCountEqual([line["id"] for line in self.results()], range(200))

    def test_a_file_that_holds_no_results_is_left_alone(self) -> None:
        Path("cases.jsonl").write_text('{"id": 1, "command": "true"}')
        for text in ("notes", '{"id": 1, "command": "true"}'):
            Path("results.jsonl").write_text(text)
            self.assertIn("line 1, is no result", self.batch().stderr)
            self.assertEqual(Path("results.jsonl").read_text(), text)
