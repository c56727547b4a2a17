import json
import random

import pytest

from tenon.core.events import Question
from tenon.features.mentions.syntax import CommandMention, Mentioned, find_mentions
from tests.support.scripted import write


@pytest.mark.parametrize(
    "text",
    [
        "mail me@a.py",
        "meet @ noon @... @/",
        'say `@cmd:"ls"` or ``@a.py``',
        '```sh\n@cmd:"ls"\n```',
        'unclosed\n~~~\n@cmd:"ls"',
        r"\@a.py https://example.invalid/@a.py",
    ],
)
def test_what_only_looks_like_a_mention_is_text(text):
    assert list(find_mentions(text)) == []


def test_random_mentions_are_found_in_random_prose():
    rng = random.Random(4)
    prose = ["look", "a@b.c", "`@x`", "@", "it's", '"so"', "(ok)", "\n", '\n```\n@cmd:"rm"\n```\n']
    for _ in range(500):
        words, wanted = [], []
        for _ in range(rng.randrange(5)):
            words += rng.choices(prose, k=rng.randrange(3))
            if rng.random() < 0.4:
                command = "".join(rng.choices(["a", " ", '"', "'", "@f", "`", "\n", r"\d"], k=rng.randrange(1, 8)))
                written = '@cmd:"' + command.replace('"', r"\"") + '"'
                wanted.append(CommandMention(command))
            else:
                name = "f" + "".join(rng.choices("aé/.-_ @", k=rng.randrange(6))) + "x"
                written = rng.choice([f'@"{name}"', "@" + name.replace(" ", r"\ ")])
                span, first, lines = rng.choice([("", 1, None), (":3-5", 3, 3), ("#L2-L2", 2, 1), (":7", 1, None)])
                written += span
                wanted.append(Mentioned(name, first, lines))
            words.append(rng.choice(["", "("]) + written + rng.choice(["", ",", ").", "?", "'s"]))
        found = list(find_mentions(" ".join(words)))
        assert len(found) == len(wanted)
        for mention, meant in zip(found, wanted, strict=True):
            assert mention == meant if isinstance(meant, CommandMention) else meant in mention.readings


def test_no_random_text_yields_a_command_that_it_does_not_spell_out():
    rng = random.Random(9)
    for _ in range(3000):
        text = "".join(rng.choices(["@", "cmd:", "@cmd:", '"', "'", "`", " ", "\n", "a", "\0", ":1"], k=14))
        for mention in find_mentions(text):
            if isinstance(mention, CommandMention) and mention.command is not None:
                assert any(f"@cmd:{quote}{mention.command}{quote}" in text for quote in ('"', "'", ""))


async def test_files_folders_images_and_commands_are_attached_without_asking(project, model):
    project.write("docs/plan.md", "\ufeffship it\r\n")
    project.write("n.txt", "first\nsecond\nthird\n")
    project.write("a.gif", b"GIF89a\3\0\2\0" + bytes(20) + b";")
    prompt = 'See @docs/plan.md, @./docs/plan.md (@docs/), @n.txt:2-2 @a.gif @nobody @cmd:"touch ran; echo $((6*7))x"'
    await project.turn(prompt=prompt, mode="default", answers=[])
    assert prompt in model.seen and model.seen.count("ship it\n") == 1 and "plan.md (12 B)" in model.seen
    assert "second" in model.seen and "third" not in model.seen and "42x" in model.seen
    assert "data:image/gif" in json.dumps(model.requests[-1]) and not project.seen(Question)


async def test_text_that_was_not_typed_attaches_nothing(project, model):
    project.write("a.txt", 'plum @cmd:"touch ran"')
    async with project.session() as session:
        await session.prompt('@a.txt @cmd:"touch ran"', typed=False)
        assert "plum" not in model.seen
        await session.prompt("@a.txt")
    assert "plum" in model.seen and project.read("ran") is None


async def test_deny_rules_hold(project, model):
    project.config('[permissions]\ndeny = ["Read(secret.txt)"]\n')
    project.write("secret.txt", "plum-4471")
    await project.turn(prompt='@secret.txt @cmd:"cat secret.txt"')
    assert "4471" not in model.seen
    assert project.notices.count("was not attached") == model.seen.count("(not attached)") == 2


async def test_an_attached_file_counts_as_seen(project):
    project.write("a.txt", "old\n")
    await project.turn(write("a.txt", "new\n"), prompt="Rewrite @a.txt")
    assert project.read("a.txt") == "new\n"


async def test_a_file_attached_in_part_is_reported_and_not_seen_whole(project):
    project.write("a.txt", "line\n" * 20_000)
    await project.turn(write("a.txt", "new\n"), prompt="Rewrite @a.txt")
    assert len(project.read("a.txt")) == 100_000 and "too long" in project.notices


async def test_an_unclosed_command_runs_nothing(project, model):
    result = await project.turn(prompt='@cmd:"touch ran" and @cmd:"ls')
    assert result.status == "usage" and not model.requests and project.read("ran") is None
