"""What a hook's exit status and output mean."""

from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from tenon.core.text import clip, one_line, printable
from tenon.features.hooks.settings import Hook
from tenon.workspace.process import Completed

MAX_TEXT = 10_000
MAX_OUTPUT_BYTES = 8 << 20

Permission = Literal["deny", "defer", "ask", "allow"]
_STRICTEST_FIRST: tuple[Permission, ...] = ("deny", "defer", "ask", "allow")
_PLAIN_IS_CONTEXT = ("SessionStart", "UserPromptSubmit")


class _Decision(Struct, frozen=True, rename="camel"):
    behavior: Literal["allow", "deny"]
    message: str | None = None
    updated_input: dict[str, Any] | None = None
    interrupt: bool | None = None


class _Specific(Struct, frozen=True, rename="camel"):
    permission_decision: Permission | None = None
    permission_decision_reason: str | None = None
    updated_input: dict[str, Any] | None = None
    additional_context: str | None = None
    decision: _Decision | None = None


class _Output(Struct, frozen=True, rename="camel"):
    proceed: bool | None = field(default=None, name="continue")
    stop_reason: str | None = None
    system_message: str | None = None
    decision: Literal["block", "deny", "approve", "allow"] | None = None
    reason: str | None = None
    hook_specific_output: _Specific | None = None


class Reply(Struct):
    """One hook's answer, or that of all the hooks of an event."""

    permission: Permission | None = None
    """`deny` is a block, whatever the event."""
    reason: str = ""
    context: str = ""
    """For the model."""
    message: str = ""
    """For the user."""
    updated_input: dict[str, Any] | None = None
    halt: str = ""
    """Why the turn must end."""
    fault: str = ""

    @property
    def blocks(self) -> bool:
        return self.permission == "deny"

    @property
    def summary(self) -> str:
        if self.halt or self.blocks:
            return f"stopped the turn: {one_line(self.halt)}" if self.halt else f"blocked: {one_line(self.reason)}"
        return f"failed: {one_line(self.fault)}" if self.fault else self.permission or "ok"


def interpret(hook: Hook, done: Completed) -> Reply:
    if done.timed_out:
        return Reply(fault=f"it did not finish in {hook.seconds:g} s")
    if done.truncated:
        return Reply(fault=f"it printed more than {MAX_OUTPUT_BYTES >> 20} MB")
    stdout, stderr = (data.decode("utf-8-sig", "replace").strip() for data in (done.stdout, done.stderr))
    if stdout.startswith("{"):
        try:
            reply = _from_json(hook, msgspec.json.decode(stdout, type=_Output))
        except (msgspec.DecodeError, RecursionError) as error:
            reply = Reply(fault=f"its output is not a valid reply: {error}")
    else:
        reply = Reply(context=_text(stdout) if hook.event in _PLAIN_IS_CONTEXT and not done.exit else "")
    if done.exit == 2:
        reply.permission, reply.reason = "deny", _text(stderr) or reply.reason
    elif done.exit:
        reply.fault, reply.updated_input = f"exit {done.exit}" + (f": {_text(stderr)}" if stderr else ""), None
    if reply.blocks and not reply.reason:
        reply.reason = f"{hook.label} gave no reason"
    return reply


def _from_json(hook: Hook, output: _Output) -> Reply:
    specific = output.hook_specific_output or _Specific()
    reply = Reply(
        specific.permission_decision,
        _text(specific.permission_decision_reason or output.reason),
        _text(specific.additional_context),
        _text(output.system_message),
        specific.updated_input,
    )
    if decision := specific.decision:
        reply.permission, reply.updated_input = decision.behavior, decision.updated_input
        reply.reason = _text(decision.message)
    if output.decision in ("block", "deny"):
        reply.permission = "deny"
    elif output.decision and hook.event == "PreToolUse":
        reply.permission = reply.permission or "allow"
    if output.proceed is False or (decision and decision.interrupt and reply.blocks):
        reply.halt = f"{hook.label} ended the turn: {_text(output.stop_reason) or reply.reason or 'no reason given'}"
    return reply


def _text(text: str | None) -> str:
    return clip(printable(text or ""), MAX_TEXT)


def combine(replies: list[Reply]) -> Reply:
    """The strictest wins. A hook that failed might have objected, so then nothing is allowed on a hook's word."""
    permission = next((p for p in _STRICTEST_FIRST if any(reply.permission == p for reply in replies)), None)
    return Reply(
        None if permission == "allow" and any(reply.fault for reply in replies) else permission,
        "\n".join(reply.reason for reply in replies if reply.reason and reply.permission == permission),
        "\n".join(reply.context for reply in replies if reply.context),
        updated_input=next((r.updated_input for r in reversed(replies) if r.updated_input is not None), None),
        halt=next((reply.halt for reply in replies if reply.halt), ""),
    )
