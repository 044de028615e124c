import csv

import pytest

from entromix._files import atomic_output, write_csv


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    def interrupted():
        with atomic_output(path) as stream:
            stream.write(b"half")
            raise KeyboardInterrupt

    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_links_and_permissions_survive(tmp_path):
    target, link = tmp_path / "out", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    with atomic_output(link) as stream:
        stream.write(b"new")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)
    assert link.is_symlink()


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"out\.csv: cannot write"):
        write_csv(tmp_path / "absent" / "out.csv", ["x"], [])


def test_names_stay_text_and_numbers_stay_numbers(tmp_path):
    path = tmp_path / "out.csv"
    write_csv(path, ["=A1", "σ", "a,b"], [["-x", -1.5, "-1.5"], [" @f", "+1+1", "a\r=b"]])
    assert list(csv.reader(path.read_text("utf-8-sig").splitlines())) == [
        ["'=A1", "σ", "a,b"],
        ["'-x", "-1.5", "-1.5"],
        ["' @f", "'+1+1", r"a\r=b"],
    ]
