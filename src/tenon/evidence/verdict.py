"""The verdict: the first of `RULES` that applies. The table in docs/receipts.md has the same rules in the same order.

A rule returns its reason if it applies, and None if it does not.
"""

from collections.abc import Callable

from tenon.core.receipt import Verdict
from tenon.core.text import name_some, one_line, plural
from tenon.evidence.findings import Findings


def a_check_fails(found: Findings) -> str | None:
    if not found.failed:
        return None
    run = found.failed[-1]
    if run.timed_out:
        return f"{run.name} timed out"
    return f"{run.name} exited {run.exit}"


def nothing_changed(found: Findings) -> str | None:
    if found.changed:
        return None
    if found.near_passes:
        return f"{found.near_passes[-1].name} was failing already"
    return ""


def the_change_is_unknown(found: Findings) -> str | None:
    if found.unseen:
        return "there was no snapshot, so what changed is not known"
    return None


def a_file_no_longer_parses(found: Findings) -> str | None:
    if found.unparsed:
        return f"{name_some(found.unparsed)} no longer parses"
    return None


def a_test_was_weakened(found: Findings) -> str | None:
    if found.weakened:
        return "a test was weakened"
    return None


def only_old_failures_remain(found: Findings) -> str | None:
    if found.proof or not found.near_passes:
        return None
    return f"{found.near_passes[-1].name} fails as it did before, and no test was mended"


def nothing_passes(found: Findings) -> str | None:
    if found.passes or found.proof:
        return None
    tests = [run for run in found.runs if run.kind.tests]
    current = [run for run in tests if not run.stale]
    if current:
        return f"{current[-1].name} {current[-1].doubt or 'ran no tests'}"
    if found.routine:
        return found.routine
    if tests:
        reason = f"files changed after {tests[-1].name} ran"
        if found.obstacle:
            return f"{reason}, and {found.obstacle}"
        return reason
    if found.runs:
        return "only checks other than tests ran"
    return "no test was run"


def an_expectation_changed(found: Findings) -> str | None:
    if not found.expectations:
        return None
    return f"the checks pass, but the change alters what {plural(len(found.expectations), 'existing test')} expected"


def a_test_tells_old_from_new(found: Findings) -> str | None:
    if not (found.proof and found.edits_examined):
        return None
    return f"`{one_line(found.proof.command, 60)}` fails without the change and passes with it"


def the_checks_pass(found: Findings) -> str:
    runs = [*found.near_passes, *found.passes]
    name = runs[-1].name
    if all(run.report.empty for run in runs):  # Only the verify command can pass so.
        return f"{name} passes, but it ran no tests"
    if found.obstacle:
        return f"{name} passes, but {found.obstacle}"
    if not found.edits.source:
        return f"{name} passes, and no source changed"
    if found.flaky:
        return f"{name} passes, but only a flaky test fails without the change"
    return f"{name} passes, as it does without the change"


RULES: list[tuple[Verdict, Callable[[Findings], str | None]]] = [
    ("failed", a_check_fails),
    ("unchanged", nothing_changed),
    ("unverified", the_change_is_unknown),
    ("unverified", a_file_no_longer_parses),
    ("unverified", a_test_was_weakened),
    ("unverified", only_old_failures_remain),
    ("unverified", nothing_passes),
    ("tested", an_expectation_changed),
    ("verified", a_test_tells_old_from_new),
]
"""Where none applies, the verdict is `tested`."""


def judge(found: Findings) -> tuple[Verdict, str]:
    for verdict, rule in RULES:
        reason = rule(found)
        if reason is not None:
            return verdict, _with_flaky(reason, found)
    return "tested", _with_flaky(the_checks_pass(found), found)


def _with_flaky(reason: str, found: Findings) -> str:
    if not found.flaky:
        return reason
    remark = f"flaky: {name_some(found.flaky)}"
    return f"{reason}; {remark}" if reason else remark
