import os
import stat
import subprocess
import sys

import pytest

from tenon.core.errors import ToolError
from tenon.workspace.files import Files


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def files(root, tmp_path):
    return Files(root, "utf-8", tmp_path / "tenon-home")


def test_saving_keeps_the_link_and_the_mode_and_is_atomic(files, root):
    (root / "real").write_bytes(b"old")
    (root / "real").chmod(0o751)
    os.utime(root / "real", (1, 1))
    (root / "link").symlink_to("real")
    with (root / "real").open("rb") as reader:
        files.save(root / "link", b"new", replacing=b"old")
        assert reader.read() == b"old"
    assert (root / "link").is_symlink() and (root / "real").read_bytes() == b"new"
    assert stat.S_IMODE((root / "real").stat().st_mode) == 0o751 and (root / "real").stat().st_mtime > 1
    assert sorted(os.listdir(root)) == ["link", "real"]


def test_hard_links_stay_one_file(files, root, tmp_path):
    (root / "a").write_bytes(b"the old text")
    os.link(root / "a", root / "b")
    files.save(root / "a", b"new", replacing=b"the old text")
    assert (root / "b").read_bytes() == b"new"
    assert os.listdir(tmp_path / "tenon-home" / "backups") == []


@pytest.mark.parametrize("expected", [b"what was seen", None])
def test_a_file_that_holds_something_else_is_not_replaced(files, root, expected):
    (root / "a").write_bytes(b"typed since")
    with pytest.raises(ToolError, match="changed"):
        files.save(root / "a", b"new", replacing=expected)
    assert (root / "a").read_bytes() == b"typed since"


def test_a_read_only_file_is_not_replaced(files, root):
    (root / "a").write_bytes(b"old")
    (root / "a").chmod(0o444)
    with pytest.raises(ToolError, match="read-only"):
        files.save(root / "a", b"new", replacing=b"old")


def test_what_is_no_text_file_is_named(files, root):
    os.mkfifo(root / "pipe")
    (root / "loop").symlink_to("loop")
    (root / "blob").write_bytes(b"\x7fELF\0\0")
    (root / "half").write_bytes(b"\xff\xfea\0b")
    causes = {"pipe": "pipe", ".": "folder", "loop": "symbolic links", "blob": "binary", "blobs": "Did you mean blob"}
    for name, cause in {**causes, "half": "half: not valid utf-16"}.items():
        with pytest.raises(ToolError, match=cause):
            files.load(root / name)


def test_the_draft_of_a_write_that_was_killed_is_removed(files, root, tmp_path):
    script = (
        "import os, sys; from pathlib import Path; from tenon.workspace.files import Files;"
        "os.fsync = lambda _: os.kill(os.getpid(), 9); root, home = map(Path, sys.argv[1:]);"
        "Files(root, 'utf-8', home).save(root / 'a', b'new', replacing=None)"
    )
    subprocess.run([sys.executable, "-c", script, root, tmp_path / "tenon-home"])
    assert len(os.listdir(root)) == 1 and not (root / "a").exists()
    files.tidy()
    assert os.listdir(root) == []
