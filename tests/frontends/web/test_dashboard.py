import io
import json
import zipfile

import pytest

from tests.support.web import Web, invent_conversations


def test_export_delete_and_spending(web, project, db):
    invent_conversations(db, [project.root], 5, days=3)
    first, second, *_ = (row["id"] for row in web.call("GET", "/sessions")["sessions"])
    web.call("PATCH", "/sessions", {"ids": [first, second], "folder": "Keep"})

    def export(**wanted):
        archive = zipfile.ZipFile(io.BytesIO(web.request("POST", "/api/export", wanted).data))
        return {name: archive.read(name).decode() for name in archive.namelist()}

    assert set(export(matching={"folder": "Keep"})) == {f"tenon-{first}.md", f"tenon-{second}.md"}
    (text,) = export(ids=[first], format="json").values()
    assert json.loads(text) == json.loads(project.tenon("sessions", "export", first, "--format", "json").stdout)

    spent = web.call("GET", "/spending?days=7")
    assert len(spent["days"]) == 7 and {total["key"] for total in spent["by_day"]} <= set(spent["days"])
    assert sum(total["requests"] for total in spent["by_model"]) == 10
    by_day, by_model = (sum(total["cost_usd"] for total in spent[key]) for key in ("by_day", "by_model"))
    assert by_day == pytest.approx(by_model) and by_day > 0

    web.call("DELETE", f"/sessions/{first}")
    assert web.call("GET", "/folders") == {"folders": [["Keep", 1]], "projects": [[str(project.root), 4]]}


def test_memory_takes_any_text_as_text(web):
    for text in "--yes", 'It\'s "quoted" $HOME\nand  on two lines', "-- --user":
        fact = web.call("POST", "/memory", {"text": text})
        assert (fact["text"], fact["scope"]) == (text, "project")
    edited = web.call("PUT", f"/memory/{fact['id']}", {"text": "Deploys go to staging", "kind": "decision"})
    assert web.call("GET", "/memory?q=deploy")["facts"] == [edited]
    assert web.call("GET", "/memory?scope=user")["facts"] == []
    assert "empty" in web.refusal("POST", "/memory", {"text": " "})
    assert "no fact has the id" in web.refusal("DELETE", "/memory/--all")
    web.call("DELETE", f"/memory/{edited['id']}")
    assert len(web.call("GET", "/memory")["facts"]) == 2
    assert web.call("GET", "/sessions")["total"] == 0


def test_the_memory_page_says_when_memory_is_off(project):
    web = Web(project, "--disable-plugin", "memory")
    assert "turned off" in web.refusal("GET", "/memory") and web.end() == 130
