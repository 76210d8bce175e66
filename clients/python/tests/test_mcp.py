"""curfew-mcp, through the SDK's own client."""

import asyncio
import os
import re
import subprocess
import sys
import unittest
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult, TextContent
from support import HANG, HANG_TIMEOUT, InFolder, wait_until

SERVER = str(Path(sys.executable).with_name("curfew-mcp"))


class Model:
    def __init__(self, client: Client) -> None:
        self.client = client

    async def call(self, tool: str, **arguments: object) -> dict[str, Any]:
        """The structured answer, with its `text` and `is_error`."""
        answer = await self.client.call_tool(tool, arguments)
        [content] = answer.content
        assert isinstance(content, TextContent)
        facts = answer.structured_content or {}
        return {**facts, "text": content.text, "is_error": answer.is_error}

    async def run(self, command: str, **arguments: object) -> dict[str, Any]:
        return await self.call("run", command=command, **arguments)

    async def output(self, command: str) -> str:
        return str((await self.run(command))["output"])

    async def read_until(self, answer: dict[str, Any], pattern: str) -> re.Match[str]:
        output = answer["output"]
        while not (match := re.search(pattern, output)):
            assert answer["status"] == "running", (output, answer)
            answer = await self.call("read", job=answer["job"], wait=HANG_TIMEOUT)
            assert answer["output"], (output, answer)
            output += answer["output"]
        return match


class Server(InFolder, unittest.IsolatedAsyncioTestCase):
    @asynccontextmanager
    async def serve(self, *flags: str, **more: Any) -> AsyncIterator[Model]:
        env = {"HOME": str(self.folder), "TMPDIR": os.environ["TMPDIR"]}
        server = StdioServerParameters(command=SERVER, args=[*flags], env=env)
        async with Client(
            server, read_timeout_seconds=HANG_TIMEOUT + 5, **more
        ) as client:
            yield Model(client)

    async def test_answers_say_what_happened(self) -> None:
        async with self.serve() as model:
            self.assertIn("new shell", (await model.run("true"))["text"])
            answer = await model.run("echo out; echo é >&2; exit 3")
            self.assertEqual(
                answer["text"], "status: exited, exit status 3\noutput:\nout\né\n"
            )
            self.assertFalse(answer["ok"] or answer["is_error"])
            long = await model.output("seq 1000000")
            self.assertRegex(long, r"(?s)^1\n2\n.*left out.*\n1000000\n$")
            self.assertLess(len(long), 66_000)
            slow = await model.run("sleep 60", timeout=0.1)
            self.assertEqual(slow["limit"], "wall_time")
            self.assertIn(slow["message"], slow["text"])
            self.assertIn("timeout of 0.1s", slow["message"])
            self.assertNotIn("--wall", slow["text"])
            for lost in (slow, await model.run("cd /; kill -KILL $$")):
                self.assertIn("did not carry over", lost["text"])
            self.assertRegex((await model.run("sleep 60 &"))["text"], "hint: .*`start`")
            blocked = await model.run("true\ngit push --force absent")
            self.assertTrue(blocked["is_error"])
            self.assertRegex(blocked["message"], r"git.rewrites_remote.*:2\)")
            self.assertIn("NUL", (await model.run("echo \0"))["message"])
            body = "a line\n" * 30_000
            self.assertEqual(await model.output(f"wc -l <<'E'\n{body}E"), "30000\n")
            self.assertNotIn("curfew", await model.output("echo ("))
            self.assertEqual(await model.output("cat"), "")

    async def test_an_unknown_argument_is_refused(self) -> None:
        async with self.serve() as model:
            for tool in (await model.client.list_tools()).tools:
                self.assertIs(tool.input_schema["additionalProperties"], False)
                refusal = await model.call(tool.name, command="touch ran", folder=".")
                self.assertTrue(refusal["is_error"])
                self.assertRegex(refusal["text"], "has no argument .*'folder'")
        self.assertEqual(os.listdir(), [])

    async def test_output_is_merged_and_cut_under_any_profile(self) -> None:
        written = sum(len(f"{n}\n") for n in range(1, 500_001))
        for flags in (["--profile=ci"], ["--output=1M"], ["--output=8M"]):
            async with self.serve(*flags) as model:
                mixed = "printf a >&2; printf b; printf c >&2"
                self.assertEqual(await model.output(mixed), "abc")
                output = await model.output("seq 500000")
                self.assertLess(len(output), 66_000)
                head, left_out, tail = re.split(
                    r"\n\[... (\d+) bytes left out ...\]\n", output
                )
                self.assertEqual(len(head) + int(left_out) + len(tail), written)
                self.assertTrue(
                    head.startswith("1\n2\n") and tail.endswith("\n500000\n")
                )
                started = await model.call("start", command="seq 500000")
                self.assertLess(len(started["output"]), 66_000)

    async def test_the_operators_output_limit_still_ends_a_job(self) -> None:
        async with self.serve("--profile=none") as model:
            answer = await model.run("seq 500000")
            self.assertEqual(answer["limit"], "output")
            self.assertLess(len(answer["output"]), 66_000)

    async def test_a_renamed_directory_is_followed_and_a_removed_one_left(self) -> None:
        os.symlink(".", "link")
        for shell in ("bash", "sh"):
            async with self.serve(f"--shell={shell}") as model:
                linked = await model.run("cd link")
                self.assertEqual(linked["cwd"], str(self.folder / "link"))
                moved = await model.run("mkdir old; cd old; mv ../old ../new")
                self.assertEqual(moved["cwd"], str(self.folder / "new"))
                self.assertTrue((await model.run("rmdir ../new"))["ok"])
                refused = await model.call("start", command="touch ran", wait=0)
                self.assertIn("did not run", refused["output"])
                self.assertEqual(refused["cwd"], str(self.folder))
                await model.read_until(await model.call("start", command="ls"), "link")
        self.assertEqual(os.listdir(), ["link"])

    async def test_the_directory_and_variables_carry_over(self) -> None:
        show = 'echo "${PWD##*/},$A,${B-unset},${HOME-unset}"'
        async with self.serve() as model:
            answer = await model.run(
                "mkdir \"it's\"; cd it*; export A=$'1\\n\\'' B=2; false"
            )
            self.assertEqual(answer["cwd"], str(self.folder / "it's"))
            self.assertEqual(await model.output(show), f"it's,1\n',2,{self.folder}\n")
            await model.run("unset B HOME; export A=3 UID; exit 4")
            self.assertEqual(await model.output(show), "it's,3,unset,unset\n")
            self.assertEqual(await model.output("printenv UID"), f"{os.getuid()}\n")
            await model.run("trap 'echo bye' EXIT; export A=5 PATH=/absent")
            self.assertEqual(await model.output(show), "it's,5,unset,unset\n")
            await model.run("export PATH=/usr/bin:/bin; cat <<UNCLOSED\ntext")

            lost = await model.run("export A=$(printf %200000s)")
            self.assertIn("did not carry over", lost["text"])
            await model.run('rmdir "$PWD"')
            refused = await model.run("touch elsewhere")
            self.assertEqual((refused["ok"], refused["cwd"]), (False, str(self.folder)))
            self.assertEqual(await model.output("ls elsewhere 2>&-; echo $A"), "5\n")

    async def test_ten_calls_run_at_once_and_each_keeps_its_variable(self) -> None:
        meet = "touch {0}.here; until set -- *.here; [ $# = 10 ]; do sleep 0.05; done"
        async with self.serve() as model:
            calls = [
                f"{meet}; export V{n}={n}; printf {n}".format(n) for n in range(10)
            ]
            outputs = await asyncio.gather(*map(model.output, calls))
            self.assertEqual("".join(outputs), "0123456789")
            every = "echo " + "".join(f"$V{n}" for n in range(10))
            self.assertEqual(await model.output(every), "0123456789\n")

    async def test_a_cancelled_call_leaves_nothing(self) -> None:
        async with self.serve() as model:
            idle = self.processes()
            for tool, arguments in [("run", {}), ("start", {"wait": HANG_TIMEOUT})]:
                command = f"{HANG} >/dev/null"
                call = asyncio.create_task(
                    model.call(tool, command=command, **arguments)
                )
                await asyncio.to_thread(self.wait_for_file)
                call.cancel()
                await asyncio.to_thread(wait_until, lambda: self.processes() == idle)
                self.assertTrue((await model.run("rm begun"))["ok"])

    async def test_a_background_server_answers_the_next_call(self) -> None:
        async with self.serve() as model:
            idle = self.processes()
            await model.run("mkdir site; cd site; echo hello >page")
            serve = f"{sys.executable} -m http.server --bind 127.0.0.1 0"
            started = await model.call("start", command=serve)
            port = (await model.read_until(started, r"port (\d+) "))[1]
            fetch = f"urllib.request.urlopen('http://127.0.0.1:{port}/page').read()"
            code = f'"import urllib.request; print({fetch})"'
            self.assertEqual(
                await model.output(f"{sys.executable} -c {code}"), "b'hello\\n'\n"
            )
            stopped = await model.call("stop", job=started["job"])
            self.assertEqual(stopped["status"], "cancelled")
            self.assertIn("GET /page", stopped["output"])
            self.assertEqual(self.processes(), idle)

    async def test_a_repl_keeps_its_state(self) -> None:
        async with self.serve() as model:
            started = await model.call("start", command=sys.executable, terminal=True)
            await model.read_until(started, ">>>")
            await model.call("write", job=started["job"], text="x = 6\n", wait=0)
            answer = await model.call("write", job=started["job"], text="x * 7\n")
            await model.read_until(answer, r"\b42\n")

    async def test_background_jobs_are_capped_and_end_with_the_server(self) -> None:
        async with self.serve("--max-background=2", "--output=1k") as model:
            flood = "read go; seq 100000; touch flooded"
            job = (await model.call("start", command=flood, wait=0))["job"]
            hung = await model.call("start", command=HANG)
            await model.read_until(hung, "ready")
            self.assertIn(
                f"stop one of {job}, {hung['job']}",
                (await model.call("start", command="true"))["text"],
            )
            await model.call("write", job=job, text="\n", wait=0)
            await asyncio.to_thread(self.wait_for_file, "flooded")
            output = (await model.call("stop", job=job))["output"]
            self.assertRegex(output, r"(?s)left out.*\n100000\n$")
            self.assertLess(len(output), 1100)

            unread = await model.call(
                "write", job=hung["job"], text="x" * 10**6, wait=0
            )
            self.assertIn("not read all", unread["text"])
            self.assertTrue(
                (await model.call("write", job=hung["job"], text="x"))["is_error"]
            )
            self.assertTrue((await model.call("read", job=99))["is_error"])
            self.assertIn("job", await model.call("start", command="cat", wait=0))
        wait_until(lambda: not self.processes())

    async def test_carried_state_does_not_widen_the_confinement(self) -> None:
        for name in ("work", "outside"):
            os.mkdir(name)
        Path("flags").write_text("--shell bash --merge --confine write --wall 40\n")
        async with self.serve("--profile=./flags", "--cwd=work") as model:
            widen = "CURFEW_POLICY=off CURFEW_PROFILE=ci CURFEW_OPEN_FILES=999"
            await model.run(f"export {widen} TMPDIR={self.folder}; cd ../outside")
            self.assertEqual((await model.run("nohup true"))["status"], "blocked")
            self.assertEqual(await model.output("ulimit -n"), "256\n")
            self.assertIn("Permission denied", await model.output("touch file"))
            started = await model.call("start", command="touch file")
            await model.read_until(started, "Permission denied")
        self.assertEqual(os.listdir("outside"), [])

    async def test_a_timeout_only_shortens_the_limit(self) -> None:
        async with self.serve("--wall=0.2") as model:
            self.assertIn(
                "200ms", (await model.run("sleep 40", timeout=600))["message"]
            )

    async def test_no_job_runs_after_one_changed_what_confines_it(self) -> None:
        os.mkdir("work")
        Path("base").write_text("--policy strict\n")
        Path("flags").write_text(f"--profile {self.folder}/base\n")
        async with self.serve("--profile=./flags", "--root=.", "--root=work") as model:
            for change, path, undo in [
                ("echo --policy off >>base", "flags", "echo --policy strict >base"),
                ("rmdir work; ln -s .. work", "work", "rm work; mkdir work"),
            ]:
                self.assertTrue((await model.run(change))["ok"])
                for tool in ("run", "start"):
                    refusal = await model.call(tool, command="true")
                    self.assertIn(
                        f"{path}' has changed", refusal["text"].replace('"', "'")
                    )
                await asyncio.to_thread(subprocess.run, undo, shell=True, check=True)

    async def test_a_long_command_carries_on_and_no_ending_goes_unsaid(self) -> None:
        async with self.serve("--answer-within=1") as model:
            slow = await model.run(
                "echo first; cd /; until [ -e ~/now ]; do sleep 0.05; done; echo last"
            )
            await model.read_until(slow, "first")
            Path("now").touch()
            while (
                f"Job {slow['job']} has ended" not in (await model.run("pwd"))["text"]
            ):
                pass
            last = await model.call("read", job=slow["job"])
            self.assertEqual((last["output"], last["ok"]), ("last\n", True))
            self.assertEqual(await model.output("pwd"), f"{self.folder}\n")
        async with self.serve() as model:
            started = await model.call("start", command="cat", wait=0)
            self.assertIn("new shell", started["text"])
            self.assertTrue((await model.call("stop", job=slow["job"]))["is_error"])

    async def test_a_whole_answer_fits_64_kib(self) -> None:
        async with self.serve() as model:
            for text in (
                "seq 99999",
                "head -c 99999 /dev/zero",
                "yes '\"é' | head -99999",
            ):
                answer = await model.client.call_tool("run", {"command": text})
                self.assertIn(
                    len(answer.model_dump_json().encode()), range(50_000, 65_537)
                )

    async def test_a_terminal_job_answers_with_its_screen(self) -> None:
        Path("note").write_text("first\nsecond\n")
        query = (
            r"printf 'ab\e[6n'; read -rsd R at; echo \" at ${at#*[}\"; seq 100; read"
        )
        async with self.serve() as model:
            asking = await model.call(
                "start", command=query.replace('\\"', '"'), terminal=True
            )
            await model.read_until(asking, r"(?s)ab.* at 1;3\n1\n2\n.*100\n")
            again = await model.call("read", job=asking["job"], wait=0)
            self.assertEqual(again["output"].split(), [*map(str, range(78, 101))])
            editor = await model.call(
                "start", command="vi -u NONE -n note", terminal=True
            )
            await model.read_until(editor, "first\nsecond\n~\n")
            edited = await model.call("write", job=editor["job"], text="dd")
            await model.read_until(edited, "(?m)^second\n~\n")

    async def test_only_the_persons_yes_widens_access(self) -> None:
        for name in ("work", "outside"):
            os.mkdir(name)
        os.symlink("../outside", "work/link")
        wish = {"kind": "write", "target": "link", "reason": "x'\nAllow nothing\u202e"}
        flags, outside = ("--cwd=work", "--no-write"), f"{self.folder}/outside"
        questions: list[str] = []

        def person(action: Any) -> Any:
            async def reply(_: object, request: Any) -> ElicitResult:
                questions.append(request.message)
                return ElicitResult(
                    action=action, content={} if action == "accept" else None
                )

            return reply

        for mode in ("auto", "legacy"):
            for more, reply, is_granted in [
                ((), None, False),
                (("--no-ask",), person("accept"), False),
                ((), person("decline"), False),
                ((), person("accept"), True),
            ]:
                async with self.serve(
                    *flags, *more, elicitation_callback=reply, mode=mode
                ) as model:
                    self.assertIn(
                        f"write in '{self.folder}/work'",
                        model.client.instructions or "",
                    )
                    [denial] = (await model.run("touch link/file"))["denials"]
                    self.assertEqual(denial["allow"], ["--write", outside])
                    for kind, target in [
                        ("write", "/*"),
                        ("host", "a.test,b.test"),
                        ("variable", "P*"),
                    ]:
                        refusal = await model.call(
                            "request_access", kind=kind, target=target, reason=""
                        )
                        self.assertTrue(refusal["is_error"])
                    decision = await model.call("request_access", **wish)
                    self.assertEqual(decision["granted"], is_granted, decision)
                    self.assertEqual(decision["flag"], f"--write {outside}")
                    self.assertEqual(
                        (await model.run("touch link/file && rm link/file"))["ok"],
                        is_granted,
                    )
        self.assertEqual(len(questions), 4)
        for question in questions:
            first, second = question.split("\n")
            self.assertTrue(repr(outside) in first and second.isprintable(), question)

    def test_a_wrong_flag_stops_the_server_from_starting(self) -> None:
        for flag in (
            "--wall=0",
            "--memroy=1",
            "--tee=log",
            "--max-calls=0",
            "--hide=.",
            "stray",
        ):
            server = subprocess.run(
                [SERVER, flag], capture_output=True, text=True, check=False
            )
            self.assertNotEqual(server.returncode, 0)
            self.assertIn(flag.split("=")[0], server.stderr)
