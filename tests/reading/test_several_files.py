"""Archives, folders and lists of files, and the harder kinds of text."""

import gzip
import io
import os
import sys
import zipfile

import pandas as pd
import pyarrow as pa
import pytest

import nearkin as nk
from nearkin.reading.formats import content
from nearkin.reading.formats.dialect import Dialect
from nearkin.reading.formats.opening import open_table

DAYS = {
    "day9.csv": "user,item,rating\nann,007,1\nbob,7,2\n",
    "day10.csv": "user,item,rating\n",
    "day11.csv.gz": gzip.compress(b"Item;User;Rating\n007;ann;4,5\n"),
}
CLUTTER = {"README.txt": "Our ratings.", "__MACOSX/._day9.csv": b"\0\5", ".DS_Store": b"\0"}
EXPECTED = {"ann": {"007": 4.5}, "bob": {"7": 2}}


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def test_a_folder_a_list_and_an_archive_read_as_one_file(saved):
    paths = [saved(text, f"logs/{name}") for name, text in (DAYS | CLUTTER).items()]
    for source in (paths[0].parent, paths[:3], saved(zipped(CLUTTER | dict(reversed(DAYS.items()))))):
        assert nk.read(source, duplicates="latest") == EXPECTED


def test_files_may_differ_in_format(saved):
    typed = pd.DataFrame({"user": ["bob"], "item": [7], "rating": [2]}).to_parquet()
    assert nk.read([saved("user,item,rating\nann,007,4.5\n", "a"), saved(typed, "b")]) == EXPECTED


def test_a_bad_row_is_named_with_its_file(saved):
    paths = [saved(DAYS["day9.csv"], "a.csv"), saved("user,item,rating\nx,y,3\nx,z,five\n", "b.csv")]
    with pytest.raises(nk.InputError, match=r"line 3 of .*b\.csv: the rating 'five'"):
        nk.read(paths)


def test_an_archive_of_different_tables_needs_a_choice(saved):
    path = saved(zipped({"set/movies.csv": "movieId,title\n7,Up\n", "set/ratings.csv": DAYS["day9.csv"]}))
    with pytest.raises(nk.InputError, match=r"movies\.csv has the columns .* sheet="):
        nk.read(path)
    assert nk.read(path, sheet="ratings.csv").n_ratings == 2
    assert nk.read_features(path, sheet="set/movies.csv").titles([7]) == ["Up"]


@pytest.mark.parametrize("packed", [b"a" * 2**22, gzip.compress(b"a,b\n" * 2**17)], ids=["plain", "gzip"])
def test_an_archive_has_one_limit_for_all_its_files(saved, monkeypatch, packed):
    monkeypatch.setattr(content, "_ALWAYS_ALLOWED", 2**20)
    with pytest.raises(nk.InputError, match="unpacks to over"):
        nk.read(saved(zipped(dict.fromkeys("abc", packed))))


@pytest.mark.parametrize("header", [",user,item,rating\n", ""])
def test_an_empty_first_column(saved, header):
    assert nk.read(saved(f"{header},ann,007,4.5\n,bob,7,2\n")) == EXPECTED


def test_an_empty_first_column_before_a_sheet(saved):
    assert nk.read(saved(",,007,7\n,ann,4.5,\n,bob,,2\n")) == EXPECTED


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_utf8(saved):
    name = os.fsdecode(b"caf\xe9.csv")
    assert nk.read(saved(DAYS["day9.csv"], name)).n_ratings == 2
    with pytest.raises(nk.InputError) as refusal:
        nk.read(saved("", name))
    assert b"caf?.csv" in str(refusal.value).encode()


def test_a_backslash_may_escape_a_quote_in_any_row(saved):
    rows = "".join(f'"{at}";"0001";"5"\n' for at in range(1000, 1200))
    assert nk.read(saved(rows + '"11";"\\"0002\\"";"0"\n'))[11] == {'"0002"': 0}
    assert nk.read(saved('user,item\na,"C:\\"\n')) == {"a": {"C:\\": 1}}


def test_a_line_may_be_longer_than_a_block(saved):
    rows = "".join(f"{at},x,fine\n" for at in range(200))
    assert nk.read(saved(f"user,item,review\n{rows}a,b,{'word ' * 500_000}\nc,d,ok\n")).n_ratings == 202


@pytest.mark.parametrize("odd_row", ["", "\n", "  \n", "c,d\n"])
def test_text_has_offsets_that_reach_past_2_gb(saved, odd_row):
    table = open_table(saved(f"user,item,review\na,b,fine\n{odd_row}a,c,good\n"), Dialect())
    assert {table.column(at).type for at in range(3)} == {pa.large_string()}


@pytest.mark.slow
def test_a_frame_with_over_2_gb_of_text_and_a_blank_row():
    chunk = pa.array([None, "x" * 2**24])  # all chunks share its memory
    ids = pa.chunked_array([pa.array([None, at]) for at in range(130)])
    table = pa.table({"review": pa.chunked_array([chunk] * 130), "user": ids, "item": ids})
    assert nk.Ratings(table).n_ratings == 130
