import random

import pytest

from tenon.core.errors import UsageError
from tenon.memory.conversations import index_more
from tenon.store.database import Database
from tenon.store.filing import MAX_NOTE_CHARACTERS, ConversationSearch, Filter
from tests.support.web import invent_conversations


@pytest.fixture
def cabinet(tmp_path):
    db = Database(tmp_path / "tenon.db")
    invent_conversations(db, [tmp_path / "a", tmp_path / "b"], 30)
    while index_more(db):
        pass
    yield ConversationSearch(db)
    db.close()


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
