"""How each program is started, and what its lines of JSON mean. Each reads its task from stdin."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from tenon.core.text import one_line
from tenon.policy.settings import Mode

_COMMAND_TOOLS = ("Bash ", "run_shell_command ")


class ProgramReport:
    """What a program has said so far."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self.error = ""
        self.refused: list[str] = []
        self.failed: list[str] = []
        self._subjects: dict[object, str] = {}
        """What each call that has started is, by its id."""
        self._printed: dict[object, int] = {}
        self._show = show
        self._pieces: list[str] = []

    @property
    def answer(self) -> str:
        """Its last message."""
        return "".join(self._pieces).strip()

    def says(self, text: str, *, more: bool = False) -> None:
        if not more:
            self._pieces = []
            text = f"{text}\n"
        self._pieces.append(text)
        self._show(text)

    def does(self, tool: str, args: object, id: object = None) -> None:
        values = args.values() if isinstance(args, dict) else [args]
        subject = next((value for value in values if isinstance(value, str)), "")
        unfinished = bool(self._pieces) and not self._pieces[-1].endswith("\n")
        self._pieces.clear()
        self._subjects[str(id)] = one_line(f"{tool} {subject}", 160)
        self._show("\n" * unfinished + f"· {self._subjects[str(id)]}\n")

    def prints(self, id: object, output: object) -> None:
        """`output` is all that the call has printed so far."""
        text = str(output or "")
        new = text[self._printed.get(str(id), 0) :]
        self._printed[str(id)] = len(text)
        if new.strip():
            self._show(new if new.endswith("\n") else f"{new}\n")

    def fails(self, id: object, *, declined: bool = False) -> None:
        subject = self._subjects.get(str(id), "a call")
        (self.refused if declined else self.failed).append(subject)
        self._show(f"· {'declined' if declined else 'failed'}: {subject}\n")

    def runs_command(self, id: object) -> bool:
        return self._subjects.get(str(id), "").startswith(_COMMAND_TOOLS)

    def knows(self, id: object) -> bool:
        return str(id) in self._subjects


class Program(Struct, frozen=True):
    arguments: tuple[str, ...]
    mode_flag: str
    modes: dict[Mode, str]
    read: Callable[[dict[str, Any], ProgramReport], None]
    package: str
    untrusting: tuple[str, ...] = ()
    """Flags that keep it from running a project's own hooks and servers, which it would do unasked."""


def _claude(event: dict[str, Any], account: ProgramReport) -> None:
    match event:
        case {"type": "assistant", "message": {"content": list(blocks)}}:
            for block in blocks:
                match block:
                    case {"type": "text", "text": str(text)}:
                        account.says(f"{text}\n", more=True)
                    case {"type": "tool_use", "name": str(name)}:
                        account.does(name, block.get("input"), block.get("id"))
        case {"type": "user", "message": {"content": list(blocks)}}:
            for block in blocks:
                if isinstance(block, dict) and block.get("type") == "tool_result":
                    _claude_result(block, account)
        case {"type": "result"}:
            if event.get("is_error"):
                account.error = str(event.get("result") or event.get("errors") or event.get("subtype"))
            if isinstance(denials := event.get("permission_denials"), list):
                account.refused += (str(each.get("tool_name")) for each in denials if isinstance(each, dict))


def _claude_result(result: dict[str, Any], account: ProgramReport) -> None:
    id = result.get("tool_use_id")
    if account.runs_command(id):
        content = result.get("content")
        if isinstance(content, list):
            content = "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
        account.prints(id, content)
    if result.get("is_error"):
        account.fails(id)


def _codex_command(item: dict[str, Any], account: ProgramReport) -> None:
    id = item.get("id")
    if not account.knows(id):
        account.does("run", item.get("command"), id)
    account.prints(id, item.get("aggregated_output"))
    if item.get("status") in ("failed", "declined"):
        account.fails(id, declined=item["status"] == "declined")


def _codex(event: dict[str, Any], account: ProgramReport) -> None:
    match event:
        case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
            account.says(text)
        case {"item": {"type": "command_execution"} as item}:
            _codex_command(item, account)
        case {"type": "item.started", "item": {"type": "mcp_tool_call", "server": server, "tool": tool} as item}:
            account.does(f"{server} {tool}", item.get("arguments"), item.get("id"))
        case {"type": "item.completed", "item": {"type": "mcp_tool_call", "status": "failed"} as item}:
            account.fails(item.get("id"))
        case {"type": "item.completed", "item": {"type": "web_search", "query": query}}:
            account.does("search", query)
        case {"type": "item.completed", "item": {"type": "file_change", "changes": list(changes)} as item}:
            for change in changes:
                account.does("edit", change, item.get("id"))
                if item.get("status") in ("failed", "declined"):
                    account.fails(item.get("id"), declined=item["status"] == "declined")
        case {"type": "turn.failed", "error": {"message": message}} | {"type": "error", "message": message}:
            account.error = str(message)
        case {"type": "turn.completed"}:  # it got over its errors, such as a lost connection
            account.error = ""


def _gemini(event: dict[str, Any], account: ProgramReport) -> None:
    match event:
        case {"type": "message", "role": "assistant", "content": str(text)}:
            account.says(text, more=bool(event.get("delta")))
        case {"type": "tool_use", "tool_name": str(name)}:
            account.does(name, event.get("parameters"), event.get("tool_id"))
        case {"type": "tool_result", "tool_id": id}:
            if account.runs_command(id):
                account.prints(id, event.get("output"))
            if event.get("status") == "error":
                account.fails(id, declined="policy_violation" in str(event.get("error")))
        case {"type": "error", "severity": "error", "message": message} | {
            "type": "result",
            "error": {"message": message},
        }:
            account.error = str(message)
        case {"type": "result", "status": status}:
            account.error = "" if status == "success" else account.error or str(status)


def _modes(plan: str, default: str, edits: str, everything: str) -> dict[Mode, str]:
    return {"plan": plan, "default": default, "auto-edit": edits, "auto": edits, "yolo": everything}


PROGRAMS = {
    "claude": Program(
        ("-p", "--output-format", "stream-json", "--verbose"),
        "--permission-mode",
        _modes("plan", "default", "acceptEdits", "bypassPermissions"),
        _claude,
        "@anthropic-ai/claude-code",
        ("--setting-sources", "user", "--strict-mcp-config"),
    ),
    "codex": Program(
        ("exec", "--json", "--skip-git-repo-check"),
        "--sandbox",
        _modes("read-only", "read-only", "workspace-write", "danger-full-access"),
        _codex,
        "@openai/codex",
    ),
    "gemini": Program(
        ("--output-format", "stream-json"),
        "--approval-mode",
        _modes("plan", "default", "auto_edit", "yolo"),
        _gemini,
        "@google/gemini-cli",
    ),
}
