"""The lines of cases.jsonl and results.jsonl. docs/schema has their schemas."""

import base64
import codecs
import json
from collections.abc import Iterator
from typing import IO, Any

from .._arguments import encode_input, read_command, read_flags
from .case import Case, Done

MAX_CASE_BYTES = 64 << 20
KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    "id": ((str, int), "text or a whole number"),
    "command": ((str, list), "text or a list of words"),
    "files": ((dict,), "an object"),
    "input": ((str, dict), 'text or {"base64": …}'),
    "collect": ((list,), "a list of names"),
    "options": ((dict,), "an object"),
}


def numbered_lines(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Those that are not blank. One that is too long is cut to one byte more than fits."""
    number = 0
    while line := file.readline(MAX_CASE_BYTES + 1):
        number, rest = number + 1, line
        while rest and not rest.endswith(b"\n"):
            rest = file.readline(1 << 20)
        if number == 1 and line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise ValueError("the file of cases is UTF-16: save it as UTF-8")
        if (line := line.removeprefix(codecs.BOM_UTF8)).strip():
            yield number, line


def parse_object(line: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(line.decode())
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON: {error.msg}, column {error.colno}") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(fields, dict):
        raise ValueError("it is not a JSON object")  # noqa: TRY004
    return fields


def parse_case(line: bytes) -> Case:
    """It raises ValueError, which says what is wrong with the line."""
    if len(line) > MAX_CASE_BYTES:
        raise ValueError(f"it is longer than {MAX_CASE_BYTES >> 20} MiB")
    fields = {k: v for k, v in parse_object(line).items() if v is not None}
    for key, value in fields.items():
        if key not in KINDS:
            raise ValueError(f"the key {key!r} is none of {', '.join(KINDS)}")
        if not isinstance(value, KINDS[key][0]):
            raise ValueError(f"its {key} is not {KINDS[key][1]}")  # noqa: TRY004
    for key in ("id", "command"):
        if key not in fields:
            raise ValueError(f"it has no {key}")
    options: Any = {
        k.replace("-", "_"): v for k, v in fields.get("options", {}).items()
    }
    try:
        read_command(fields["command"])
        read_flags(options, check=False)
        return Case(
            id=fields["id"],
            command=fields["command"],
            files={name: to_bytes(v) for name, v in fields.get("files", {}).items()},
            input=to_bytes(fields["input"]) if "input" in fields else None,
            collect=fields.get("collect", ()),
            options=options,
        )
    except TypeError as error:
        raise ValueError(str(error)) from None


def to_bytes(content: object) -> bytes:
    match content:
        case str():
            return encode_input(content)
        case {"base64": str(text)}:
            return base64.b64decode("".join(text.split()), validate=True)
    raise ValueError('a file or the input is neither text nor {"base64": …}')


def from_bytes(content: bytes) -> str | dict[str, str]:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(content).decode()}


def result_line(done: Done) -> bytes:
    files = {name: from_bytes(content) for name, content in done.files.items()}
    fields = {"id": done.id, "result": done.result.raw, "files": files}
    return json.dumps(fields, separators=(",", ":")).encode() + b"\n"
