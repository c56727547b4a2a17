"""Features are independent: any one can be turned off, and those that need an order say so."""

import random

import pytest

from tenon import app
from tenon.config.flags import Options
from tests.support.scripted import bash, call, write


@pytest.mark.parametrize("feature", app.FEATURES)
async def test_a_turn_runs_with_any_one_feature_off(project, model, feature):
    project.write("a.txt", "plum\n")
    steps = [call("read", path="a.txt"), write("b.txt", "x"), bash("echo y > c.txt")]
    result = await project.turn(steps, "Done.", disable_plugins=[feature])
    assert (result.status, result.text) == ("done", "Done.")
    assert project.read("b.txt") == (None if feature == "files" else "x")
    assert project.read("c.txt") == (None if feature == "shell" else "y\n")
    assert "crashed" not in model.seen


@pytest.mark.parametrize("seed", range(5))
def test_the_order_that_features_state_holds_however_they_are_listed(seed):
    listed = random.Random(seed).sample(app.FEATURES, len(app.FEATURES))
    order = list(app.in_order(listed))
    assert sorted(order) == sorted(app.FEATURES)
    for earlier, later in ("receipt", "router"), ("verify", "autonomy"), ("compaction", "todo"):
        assert order.index(earlier) < order.index(later)


async def test_a_verify_command_is_never_ignored_in_silence(project):
    result = await project.turn(verify="false", disable_plugins=["verify"])
    assert result.status == "done"
    assert "the verify command is not run" in project.notices


async def test_a_postponed_feature_adds_nothing_that_a_headless_turn_would_miss(project):
    async with project.session() as session:
        registry = session.registry
        assert registry.postponed
        before = (
            dict(registry.tools),
            {point: list(hooks) for point, hooks in registry.hooks.items()},
            dict(registry.services),
        )
        assert registry.command("commit")
        assert (registry.tools, registry.hooks, registry.services) == before


async def test_the_keys_of_a_postponed_feature_are_known(project):
    project.config('theme = "dark"\nthme = "dark"')
    await project.turn("Done.")
    assert "unknown key thme" in project.notices and "unknown key theme" not in project.notices


@pytest.mark.parametrize("router", [False, True])
async def test_a_run_of_one_prompt_sets_up_the_router_only_if_it_is_on(project, router):
    session = app.open_session(Options(project.root, {"router": True} if router else {}), one_prompt=True)
    assert ("router" in session.registry.added_commands) == router
    assert session.registry.command("router")
    await session.close()
