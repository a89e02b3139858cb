import csv
import io
import random

import pytest
from support import write

from workbench import WorkbenchError
from workbench.files import MAX_LINE_CHARACTERS, atomic, exclusive, read_text, write_table
from workbench.tables import read_table


def test_a_failed_write_leaves_the_old_file(tmp_path):
    target = write(tmp_path / "a", "old")
    with pytest.raises(OSError, match="full"), atomic(target) as partial:
        partial.write_text("ne")
        raise OSError("full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_second_command_is_kept_out(tmp_path):
    with exclusive(tmp_path), pytest.raises(WorkbenchError, match="Another command"), exclusive(tmp_path):
        pass


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("é".encode("latin-1"), "not UTF-8"),
        ("a".encode("utf-16-le"), "not UTF-8"),
        (b"a" * (MAX_LINE_CHARACTERS + 1), "limit"),
    ],
    ids=["latin-1", "utf-16", "long line"],
)
def test_unreadable_text_is_named(tmp_path, content, message):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(WorkbenchError, match=f"a.txt.*{message}"):
        read_text(tmp_path / "a.txt")


def test_a_formula_stays_text(tmp_path):
    write_table(tmp_path / "a.tsv", ["id"], [["=1+1"]])
    assert read_text(tmp_path / "a.tsv") == "id\n =1+1\n"
    assert list(read_table(tmp_path / "a.tsv", lambda cells: cells == ["id"]))[1][1] == ["=1+1"]


@pytest.mark.parametrize("separator", ",;\t")
def test_whatever_the_csv_module_writes_is_read_back(tmp_path, separator):
    chance = random.Random(separator)
    rows = [[f"{n}.wav", "x" + "".join(chance.choices('ab ,;"\nñ', k=chance.randrange(12))) + "x"] for n in range(300)]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([["path", "text"], *rows])
    table = read_table(write(tmp_path / "a.csv", text.getvalue()), lambda cells: cells == ["path", "text"])
    assert [cells for _, cells in table][1:] == rows
