import random
from contextlib import closing

import pytest

from tenon.core.errors import UsageError
from tenon.core.events import Entered, Prompted
from tenon.core.messages import Assistant, Attachment, Text, User, note
from tenon.core.records import Displayed, TurnStart
from tenon.memory.conversations import index_more
from tenon.store import conversations
from tenon.store.database import Database
from tenon.store.filing import MAX_NOTE_CHARACTERS, ConversationSearch, Filter
from tenon.store.fulltext import holds_starts, typed_words
from tenon.store.log import Log
from tenon.store.memory_schema import MIGRATIONS
from tests.support.web import invent_conversations


@pytest.fixture
def cabinet(tmp_path):
    db = Database(tmp_path / "tenon.db")
    invent_conversations(db, [tmp_path / "a", tmp_path / "b"], 30)
    while index_more(db):
        pass
    yield ConversationSearch(db)
    db.close()


@pytest.fixture
def log(tmp_path):
    db = Database(tmp_path / "tenon.db")
    log = Log(db, conversations.new(tmp_path))
    log.append(TurnStart("Begin"))
    yield log
    log.release()
    db.close()


def excerpts(log, query):
    index_more(log.db)
    return [filed.excerpt for filed in ConversationSearch(log.db).find(Filter(query), 10)[1]]


def ids(cabinet, *page, **wanted):
    return [filed.conversation.id for filed in cabinet.find(Filter(**wanted), *page)[1]]


def test_pages_are_the_whole_list_the_latest_first(cabinet):
    total, found = cabinet.find(Filter())
    times = [filed.conversation.updated for filed in found]
    assert total == 30 and times == sorted(times, reverse=True)
    assert [id for offset in range(0, 40, 7) for id in ids(cabinet, 7, offset)] == ids(cabinet)
    assert {project: len(ids(cabinet, project=project)) for project in cabinet.projects()} == cabinet.projects()


def test_a_search_needs_every_word_and_each_may_be_half_typed(cabinet):
    total, (found,) = cabinet.find(Filter("CASE17 wait netw"), 10)
    assert total == 1 and "case17" in found.excerpt
    assert ids(cabinet, q="case17 zebra") == []


@pytest.mark.parametrize(
    "word", ["getHTTPResponse", "GitHub", "новый", "οδοσήμανση", "Việt", "数据库", "한국어", "हिन्दी"]
)
def test_every_start_of_a_word_finds_it_in_a_conversation_and_in_a_fact(log, word):
    text = f"{'filler ' * 50}{word.lower()}{' filler' * 50}"
    log.append(Assistant([Text(text)]))
    for length in range(1, len(word) + 1):
        (excerpt,) = excerpts(log, word[:length])
        assert word.lower() in excerpt and excerpt.startswith("…filler") and excerpt.endswith("filler…")
        assert holds_starts(text, typed_words(word[:length]))
    assert not excerpts(log, "?!") and not holds_starts(text, typed_words("?!"))


def test_only_the_current_branch_is_searched(log):
    first = log.append(Assistant([Text("alpha")]))
    second = log.append(Assistant([Text("gamma")]))
    log.rewind(first)
    log.append(Assistant([Text("delta")]))
    assert [word for word in ("alpha", "gamma", "delta") if excerpts(log, word)] == ["alpha", "delta"]
    log.rewind(second)
    assert [word for word in ("alpha", "gamma", "delta") if excerpts(log, word)] == ["alpha", "gamma"]


def test_a_note_is_found_in_any_letter_case_and_outlasts_a_move(cabinet):
    first, second, *_ = ids(cabinet)
    cabinet.file([first], note="Ask Émile first")
    cabinet.file([first, second, "gone"], folder="  Big   plans ")
    assert ids(cabinet, q="éMILE ask") == [first]
    assert cabinet.folders() == {"Big plans": 2} and ids(cabinet, folder="Big plans") == [first, second]
    with pytest.raises(UsageError, match="shorten"):
        cabinet.file([first], folder="", note="x" * (MAX_NOTE_CHARACTERS + 1))
    cabinet.file([second], folder="")
    assert cabinet.folders() == {"Big plans": 1}


def test_nothing_in_a_query_is_syntax(cabinet):
    chance = random.Random(2)
    pieces = ['"', "'", "*", "%", "_", "(", ")", "NEAR", "OR", "text:", "^", "-", "\0", " ", "漢字", "\\"]
    for _ in range(200):
        assert ids(cabinet, 5, q="".join(chance.choices(pieces, k=5)) + " zebra") == []


def test_commands_notes_and_the_end_of_a_long_message_are_found_until_they_are_deleted(log):
    log.append(Displayed(Entered("!make zebra")))
    log.append(TurnStart("!make okapi"))
    log.append(Displayed(Prompted("mind the quagga", steer=True)))
    log.append(Assistant([Text("filler " * 10_000 + "tapir")]))
    log.append(note("hidden"))
    assert all(word in excerpts(log, word)[0] for word in ("zebra", "okapi", "quagga", "tapir"))
    assert not excerpts(log, "hidden")
    log.release()
    conversations.delete(log.db, log.conversation)
    assert not log.db.rows("SELECT * FROM said_whole")


def test_what_an_older_version_indexed_is_indexed_again(log):
    log.append(User([Text("数据库"), Attachment("crash.log", "boom")]))
    with closing(Database(log.db.path)) as old:
        old.migrate("memory", MIGRATIONS[:1])
        old.run("INSERT INTO said (rowid, text) VALUES (2, '数据库\x1f 数据 据库')")
        old.put("memory.indexed", 2)
    assert excerpts(log, "crash") and excerpts(log, "库")
