"""examples/agent, with a model that follows a script."""

import os
from pathlib import Path
from typing import Any

from curfew_backend import CurfewBackend
from curfew_jobs import Session
from deepagents import create_deep_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from support import InFolder


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, *_: Any, **__: Any) -> Any:
        return self


class Agent(InFolder):
    def test_its_shell_and_file_tools_run_in_the_session(self) -> None:
        os.mkdir("src")
        Path("src/big.txt").write_text("".join(f"line {n:044}\n" for n in range(2000)))
        Path("secret").write_text("SECRET")
        source, secret = f"{self.folder}/src/calc.py", f"{self.folder}/secret"
        calls: list[tuple[str, dict[str, object]]] = [
            ("write_file", {"file_path": source, "content": "print(6 - 7)\n"}),
            ("edit_file", {"file_path": source, "old_string": "-", "new_string": "*"}),
            ("execute", {"command": "export NAME=calc"}),
            ("execute", {"command": "python3 $NAME.py"}),
            ("read_file", {"file_path": f"{self.folder}/src/big.txt", "limit": 2000}),
            ("execute", {"command": f"cat {secret}"}),
            ("read_file", {"file_path": secret}),
        ]
        script = [
            AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": str(n)}])
            for n, (name, arguments) in enumerate(calls)
        ]
        model = ScriptedModel(messages=iter([*script, AIMessage("done")]))
        with Session(profile="agent", cwd="src", hide=secret, isolate="never") as shell:
            backend = CurfewBackend(shell)
            agent: Any = create_deep_agent(model, backend=backend)
            messages = agent.invoke({"messages": [("user", "go")]})["messages"]
            data = bytes(range(256))
            self.assertIsNone(backend.upload_files([("a b/c", data)])[0].error)
            found, missing = backend.download_files(["a b/c", "absent"])
            self.assertEqual((found.content, missing.error), (data, "file_not_found"))
        answers = [m.text for m in messages if isinstance(m, ToolMessage)]
        self.assertIn("42\n", answers[3])
        self.assertIn(f"line {1000:044}", answers[4])
        self.assertIn(f"--read {secret}", answers[5])
        self.assertNotIn("SECRET", answers[5] + answers[6])
