import random

import pytest

from tenon.core.errors import UsageError
from tenon.core.messages import Assistant, Text
from tenon.core.records import TurnStart
from tenon.memory.conversations import index_more
from tenon.store import conversations
from tenon.store.database import Database
from tenon.store.filing import MAX_NOTE_CHARACTERS, ConversationSearch, Filter
from tenon.store.fulltext import holds_starts, typed_words
from tenon.store.log import Log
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
