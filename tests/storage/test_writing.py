import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nearkin as nk
from nearkin.storage.writing import write

IDS = [
    "007",
    "7",
    "NA",
    "=1+1",
    "'=1+1",
    "@a",
    "-5",
    "+x",
    "'Tis",
    '="7"',
    "'71",
    'say "hi", é',
    "a\nb",
    "[red]\x1b[2J",
]
TABLE = pa.table({"user": range(len(IDS)), "item": IDS, "score": [at / 3 for at in range(len(IDS))]})


def written(results, format):
    write(results, stream := io.BytesIO(), format)
    return stream.getvalue()


@pytest.mark.parametrize("format", ["csv", "spreadsheet", "json", "jsonl", "parquet"])
def test_a_stream_reads_back_the_same(tmp_path, format):
    (path := tmp_path / "out").write_bytes(written(iter(TABLE.to_batches(5)), format))
    assert nk.read(path) == nk.Ratings(TABLE)


def test_no_csv_cell_starts_a_formula():
    rows = list(csv.reader(io.StringIO(written(TABLE.rename_columns(["=a", "b", "c"]), "csv").decode())))
    assert len(rows) == len(IDS) + 1
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row)


def test_json_is_exact_and_valid():
    assert json.loads(written(TABLE, "json")) == TABLE.to_pylist()
    assert json.loads(written(pa.table({"x": [float("nan"), None]}), "json")) == [{"x": None}] * 2


def test_a_table_has_one_inert_line_for_each_row():
    lines = written(TABLE, "table").decode().splitlines()
    assert len(lines) == len(IDS) + 1
    assert lines[-1].split() == ["13", r"[red]\u001b[2J", "4.3333"]


def test_no_rows_still_give_the_columns():
    assert written(TABLE[:0], "csv") == b"user,item,score\n"
    assert written(TABLE[:0], "json") == b"[]\n"
    assert pq.read_table(io.BytesIO(written(TABLE[:0], "parquet"))).schema == TABLE.schema


def test_a_spreadsheet_gets_as_text_what_it_would_convert():
    converted = ["007", "1e5", "3/4", "MARCH1", "1-Mar", "9:30 pm", "true", "50%"]
    table = pa.table({"item": [*converted, "Heat", "12 Monkeys"], "user": [9780000000001] * 10})
    rows = list(csv.reader(io.StringIO(written(table, "spreadsheet").decode())))
    assert rows[0] == ["\ufeffitem", "user"]
    assert [row[0] for row in rows[1:]] == [*(f'="{id}"' for id in converted), "Heat", "12 Monkeys"]
    assert rows[1][1] == '="9780000000001"'
