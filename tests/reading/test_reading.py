import csv
import datetime
import gzip
import io
import json
import random
import zipfile

import openpyxl
import pandas as pd
import pytest

import nearkin as nk
from nearkin.cli.options import Reading
from nearkin.reading.formats import content, json_tables

CLEAN = {"Zoë": {"Amélie": 4.5, "Heat": 3.0}, "Bob": {"Heat": 0.0}}
ROWS = [("Zoë", "Amélie", 4.5), ("Zoë", "Heat", 3), ("Bob", "Heat", 0)]
RECORDS = [dict(zip(("user", "item", "rating"), row, strict=True)) for row in ROWS]
BODY = "Zoë,Amélie,4.5\nZoë,Heat,3\nBob,Heat,0\n"
CSV = "user,item,rating\n" + BODY


def plain(ratings):
    return {user: dict(row) for user, row in ratings.items()}


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


FORMS = {
    "csv": CSV,
    "no header": BODY,
    "tabs": CSV.replace(",", "\t"),
    "colons": BODY.replace(",", "::"),
    "bars": CSV.replace(",", "|"),
    "spaces": BODY.replace(",", " "),
    "aligned": " user  item    rating \n Zoë   Amélie  4.5\n Zoë   Heat\t3\n Bob   Heat    0  \n",
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "decimal commas, no header": BODY.replace(",", ";").replace(".", ","),
    "bom and crlf": "\ufeff" + CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "cr, then lf": CSV.replace("\n", "\r") + "\n",
    "utf-16": CSV.encode("utf-16"),
    "gzip": gzip.compress(CSV.encode()),
    "title": "Ratings, by us\n\n# Saved: today\n" + CSV,
    "blank rows": CSV.replace("3\n", "3\n\n,,\n  \n") + "\n\n",
    "padding": 'user , item , rating\nZoë , "Amélie" , 4.5\n Zoë,Heat, 3\nBob,Heat ,0',
    "trailing commas": "user,item,rating\n" + BODY.replace("\n", ",\n"),
    "other names": "Book-Rating,price,ISBN,User-ID\n4.5,9,Amélie,Zoë\n3,8,Heat,Zoë\n0,8,Heat,Bob\n",
    "ruled header": "user,item,rating\n----,----,------\n" + BODY,
    "markdown": "|user|item|rating|\n|:---|---|--:|\n" + "".join(f"|{u}|{i}|{r}|\n" for u, i, r in ROWS),
    "typed names": "user_id:token,item_id:token,rating:float\n" + BODY,
    "json columns": json.dumps(pd.DataFrame(RECORDS).to_dict("list")),
    "joined files": CSV.replace("Bob", "user,item,rating\nBob"),
    "header as a comment": "# item,user,Rating (0-5)\nAmélie,Zoë,4.5\nHeat,Zoë,3\nHeat,Bob,0\n",
    "saved index": pd.DataFrame(RECORDS).to_csv(),
    "wide": ",Amélie,Heat\nZoë,4.5,3\nBob,,0\n",
    "wide by item": "movie,Zoë,Bob\nAmélie,4.5\nHeat,3,0\n",
    "wide with an index": ",user,Amélie,Heat\n0,Zoë,4.5,3\n1,Bob,,0\n",
    "records": json.dumps(RECORDS),
    "wrapped records": json.dumps({"count": 3, "data": RECORDS}),
    "json rows": json.dumps(ROWS),
    "dict of dicts": json.dumps(CLEAN),
    "json lines": "\n".join(map(json.dumps, RECORDS)),
    **{f"pandas {way}": pd.DataFrame(RECORDS).to_json(orient=way) for way in ("columns", "index", "split")},
    "parquet": pd.DataFrame(RECORDS).to_parquet(),
    "xlsx": workbook(notes=[["About"]], data=[["Title"], [], ["user", "item", "rating"], *ROWS]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_ratings(saved, form):
    assert plain(nk.read(saved(FORMS[form]))) == CLEAN


def test_a_folder_of_parquet_parts(tmp_path):
    for at, record in enumerate(RECORDS):
        pd.DataFrame([record]).astype({"rating": float}).to_parquet(tmp_path / f"{at}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert plain(nk.read(tmp_path)) == CLEAN


def test_parts_of_a_folder_may_differ_in_type_where_nothing_is_lost(tmp_path):
    def with_part(at, **columns):
        pd.DataFrame({"user": ["p"], **columns}).to_parquet(tmp_path / f"{at}.parquet")
        return nk.read(tmp_path)

    with_part(1, item=[7], rating=[4])
    assert with_part(2, item=[8], rating=[3.5]) == {"p": {7: 4, 8: 3.5}}
    with pytest.warns(nk.NearkinWarning, match="1 row with no rating"):
        assert with_part(0, item=[9]) == {"p": {7: 4, 8: 3.5}}
    with pytest.raises(nk.InputError, match="item has incompatible types"):
        with_part(3, item=["007"], rating=[1])


@pytest.mark.parametrize("delimiter", ",;\t")
def test_agrees_with_the_csv_module(saved, delimiter):
    pick = random.Random(0)
    ids = ["x" + "".join(pick.choices('ab,;"\n é', k=4)) + "y" for _ in range(60)]
    rated = {(pick.choice(ids), pick.choice(ids)): pick.randint(0, 10) / 2 for _ in range(500)}
    rows = [(*pair, rating) for pair, rating in rated.items()]
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([("user", "item", "rating"), *rows])
    assert nk.read(saved(text.getvalue())) == nk.Ratings(rows)


def test_ids_stay_as_spelled(saved):
    ratings = nk.read(saved("user,item\n7,007\n7,7\n3000000000,NA\n"))
    assert (list(ratings.user_ids), list(ratings.item_ids)) == ([7, 3000000000], ["7", "007", "NA"])
    assert ratings[7] == ratings["7"] == {"007": 1, "7": 1}
    assert not ratings.has_values


def test_a_late_row_counts_like_an_early_one(saved):
    rows = "".join(f"{at},{at % 7},4\n" for at in range(50_000))
    with pytest.warns(nk.NearkinWarning, match="guessed the encoding"):
        ratings = nk.read(saved(f"user,item,rating\n{rows}Amélie Müller,007,4.5\n".encode("cp1252")))
    assert (ratings.n_ratings, ratings["Amélie Müller"]) == (50_001, {"007": 4.5})
    with pytest.raises(nk.InputError, match="line 50002: there are more cells"):
        nk.read(saved(f"user,item,rating\n{rows}1,2,4,5\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV + "Al,Up,five\n", r"in \[1\]\*.dat, line 5: the rating 'five'"),
        (CSV + "Al,Up,inf\n", "line 5: the rating 'inf'"),
        ("1,2,five\n1,3,4\n2,3,5\n", "line 1: the rating 'five'"),
        ('T\n\nuser,item,rating\na,"x\ny",1\n\nb\n', "line 7: the item is blank"),
        ("user,item,rating\n1,2,4,5\n1,3,3,5\n", "line 2: there are more cells"),
        (CSV + 'Al,"Up,4\nAl,It,3\n', "line 5: a quote"),
        ("user;item;plays\na;b;1.234\n", "decimal="),
        ("user,item,rating,score\na,b,1,2\n", "'rating', 'score'.*rating="),
        ("user,item,mystery\na,b,1\n", "'mystery'.*rating="),
        ("a,b,c\n1,2,3\n1,3,4\n", "'a', 'b', 'c'.*user="),
        ("".join(f"{at},9,{at * 3},4\n" for at in range(6)), "row numbers"),
        (",A,B\nx,1,2\ny,,3\nz,4,5\nw,good,1\n", "line 5: the rating 'good' in column 'A'"),
        ('{"user": 1, "item": 2}\n\n{"user": 1}', "line 3: the item is blank"),
        ("name,age,A,B\nx,33,4,\ny,40,,3\n", "'age' may hold no ratings"),
        ('{"a": {"x": 1, "x": 2}}', "'x' twice"),
        ('// note\n[{"user": 1}]', "line 1: bad JSON"),
        pytest.param("[" * 100_000, "nested", id="deep"),
        pytest.param("a," * 9_000_000, "MB long", id="long"),
        (gzip.compress(CSV.encode(), mtime=0)[:-9], "damaged"),
        (b"PK\x03\x04junk", "not a readable zip"),
        (b"PAR1\0junk", "Parquet"),
        (b"\xd0\xcf\x11\xe0junk", "xls workbook"),
        ("%%MatrixMarket matrix coordinate real general\n3 4 1\n1 1 5\n", "mmread"),
        ("user,item\n1,7\n1,9.78014E+12\n", "line 3: the item '9.78014E.12' was rounded"),
        ("user;item\n9,78014E+12;7\n", "line 2: the user .* was rounded"),
        ("user,A,9.78014E+12\nx,1,\ny,,2\n", "header, the item .* was rounded"),
        ("user,item\n1,a\nNULL,b\n", r"line 3: the user is missing \(NULL\)"),
        ("user,item\na,\\N\nb,#N/A\nc,d\n", "line 2: the item is missing.*2 bad rows"),
        pytest.param(workbook(a=[["user", "item"], [1, 2**60]]), "row 2: the item .* rounded", id="long id"),
        pytest.param(workbook(a=[*ROWS, ["Al", "Up", "#DIV/0!"]]), "row 4: the rating '#DIV/0!'", id="error"),
        ('{"user": 1, "items": [1, 2]}\n' * 2, "dat: Column 'items' holds no ids"),
        ('{"user": [1, 2], "item": [1]}', "unequal lengths"),
        ("customer,sku,price,weight\na,b,9,0.5\n", "whether 'weight' holds ratings"),
        ("user,item,review_score,quantity\na,b,5,1\n", "any of 'review_score', 'quantity'"),
        ("", "no rows"),
        ("user,item\n", "no rows"),
    ],
)
def test_refusals_name_the_cause(saved, text, message):
    with pytest.raises(nk.InputError, match=message):
        nk.read(saved(text))


def test_skipped_rows_are_counted_and_leave_no_trace(saved):
    path = saved("user,item,rating\n1,2,3\nTotal,,3\n4,5,bad\n6,7,1,1\n")
    with pytest.warns(nk.NearkinWarning, match="skipped 3 bad rows, the first at line 3"):
        assert plain(nk.read(path, skip_bad_rows=True)) == {1: {2: 3}}


def test_a_blank_rating_is_reported_and_replaces_nothing(saved):
    with pytest.warns(nk.NearkinWarning, match="1 row with no rating, the first at line 5"):
        assert plain(nk.read(saved(CSV + "Zoë,Heat,\n"))) == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        "user,item,price\na,b,9.5\n",
        "user,item,discount,tax\na,b,0.1,0.2\n",
        "user,item,helpful_votes\na,b,3\n",
        "user,item,when\na,b,1700000000\n",
        "a,b,1700000000\n",
        "a,b,2024-01-02\n",
        "a,b,20240102\n",
        "a,b,45376\n",
    ],
)
def test_a_price_or_a_time_is_no_rating(saved, text):
    ratings = nk.read(saved(text))
    assert (ratings.has_values, plain(ratings)) == (False, {"a": {"b": 1}})


@pytest.mark.parametrize(
    "time",
    [
        "1711324800",
        "1711324800000",
        "2024-03-25",
        "2024-03-25T02:00+02:00",
        "25/03/2024",
        "3/25/2024",
        "3/25/24",
        "25.03.24",
        "2024-03-24 19:00:00 -0500",
        "20240325",
        "45376",
    ],
)
def test_times(saved, time):
    moment = datetime.datetime(2024, 3, 25, tzinfo=datetime.UTC).timestamp()
    assert nk.read(saved(f"user,item,date\na,b,{time}\n")).times.tolist() == [moment]


def test_an_ambiguous_date_is_not_guessed(saved):
    with pytest.warns(nk.NearkinWarning, match="day or the month"):
        assert nk.read(saved("user,item,date\na,b,01/02/2024\n")).times is None


def test_the_latest_repeat_wins(saved):
    with pytest.warns(nk.NearkinWarning, match="1 repeated"):
        assert nk.read(saved("user,item,rating,time\np,a,2,9\np,a,4,8\n"))["p"] == {"a": 2}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("r,who,what\n5,a,b\n", {"user": "who", "item": "WHAT", "rating": 0}, {"a": {"b": 5}}),
        ("5,a,b\n", {"user": "2", "item": "3"}, {"a": {"b": 5}}),
        ("user,item,rating\na,b,5\n", {"rating": False}, {"a": {"b": 1}}),
        ("user;item;plays\na;b;1.234\n", {"decimal": ","}, {"a": {"b": 1234}}),
        ("user;item;plays\na;b;1.234\na;c;2,5\n", {}, {"a": {"b": 1234, "c": 2.5}}),
        ("user,A,B\nx,0,2\ny,3,0\n", {}, {"x": {"B": 2}, "y": {"A": 3}}),
        ("user,A,B\nx,0,2\ny,3,9\n", {"missing": 9}, {"x": {"A": 0, "B": 2}, "y": {"A": 3}}),
        ("user,10,20\n1,4,\n2,,5\n", {}, {1: {10: 4}, 2: {20: 5}}),
        (",x,y\nA,1,\nB,,2\n", {"item": 0}, {"x": {"A": 1}, "y": {"B": 2}}),
        ("1,0,99\n1,99,-2\n", {"wide": True, "missing": 99, "ignore": 0}, {1: {1: 0}, 2: {2: -2}}),
        ("[1, 2, 3]\n[1, 4, 5]\n", {}, {1: {2: 3, 4: 5}}),
        ('{"a": ["x", "y"], "b": ["x"]}', {}, {"a": {"x": 1, "y": 1}, "b": {"x": 1}}),
        ('user\titem\na\t"Weird" Al\nb\t"x\n', {}, {"a": {'"Weird" Al': 1}, "b": {'"x': 1}}),
        ('{"reviewerID": "A", "asin": "01", "helpful": [0, 0], "overall": 5}', {}, {"A": {"01": 5}}),
        ("user,item\n10.0,1.0\n2.0,1.5\n", {}, {10: {"1.0": 1}, 2: {"1.5": 1}}),
        (f"{12:.18e} {3:.18e} {4.5:.18e}\n", {}, {12: {3: 4.5}}),
        ("user,item\nann,NULL\nann,Muse\n", {}, {"ann": {"NULL": 1, "Muse": 1}}),
        ("order_id,email,sku,price,weight,qty\n1,a,T,5,0.2,2\n", {}, {"a": {"T": 2}}),
        ("Name,Email,Lineitem quantity,Lineitem name,Lineitem sku\n#1,a,2,Tea,T\n", {}, {"a": {"T": 2}}),
        ("event_date,event_timestamp,user_pseudo_id,item_id\n20210131,1612069510,a,b\n", {}, {"a": {"b": 1}}),
        ("ann,wine\nbob,wine\nbob,tea\n", {}, {"ann": {"wine": 1}, "bob": {"wine": 1, "tea": 1}}),
    ],
)
def test_layouts(saved, text, options, expected):
    assert plain(nk.read(saved(text), **options)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "user,A,B,C\nx,1,,\ny,,2,3\nTotal,1,2,3\n",
        "user,A,B,C,Total\nx,1,,,1\ny,,2,3,5\n",
        "user,A,B,C,Remarks\nx,1,,,ok\ny,,2,3,no idea\n",
    ],
)
def test_totals_and_remarks_are_not_ratings(saved, text):
    with pytest.warns(nk.NearkinWarning, match="left out"):
        assert plain(nk.read(saved(text))) == {"x": {"A": 1}, "y": {"B": 2, "C": 3}}


def test_a_possible_header_is_not_read_as_data_in_silence(saved):
    path = saved("who,what\nann,tea\nbob,tea\n")
    with pytest.warns(nk.NearkinWarning, match="took line 1 for data"):
        assert nk.read(path).n_ratings == 3
    assert nk.read(path, header=False).n_ratings == 3
    assert nk.read(path, user="who", item="what").n_ratings == 2


def test_two_sheets_need_a_choice(saved):
    path = saved(workbook(old=ROWS[1:], new=ROWS))
    with pytest.raises(nk.InputError, match=r"'old', 'new'.*sheet="):
        nk.read(path)
    assert plain(nk.read(path, sheet="new")) == CLEAN


def test_limits_on_expansion(saved, monkeypatch):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", '<c r="XFD1048576"><v>1</v></c>')
    with pytest.raises(nk.InputError, match="spans over"):
        nk.read(saved(data.getvalue()))
    monkeypatch.setattr(content, "_ALWAYS_ALLOWED", 2**20)
    with pytest.raises(nk.InputError, match="unpacks to over"):
        nk.read(saved(gzip.compress(b"a" * 2**22)))


def test_pairs_keep_their_order_and_repeats(saved):
    pairs = Reading().read_pairs(saved("item,user,rating\nb,2,\na,1,x\nb,2,\n"), beside_ratings=False)
    assert pairs.to_pydict() == {"user": [2, 1, 2], "item": ["b", "a", "b"]}


def test_features_are_typed(saved):
    features = nk.read_features(
        saved("movieId,title,year,zip,genres\n2,1984,1984,02134,A|B\n1,300,,10001,\n")
    )
    assert features.table.to_pydict() == {
        "title": ["300", "1984"],
        "year": [None, 1984],
        "zip": ["10001", "02134"],
        "genres": [None, "A|B"],
    }


@pytest.mark.parametrize(
    "text",
    [
        "007::Up (2009)::Comedy\n8::Heat::Crime|Drama\n",
        "name;id\nUp (2009);007\nHeat;8\n",
        '{"007": {"title": "Up (2009)", "tags": ["a"]}, "8": {"title": "Heat"}}',
        '{"007": "Up (2009)", "8": "Heat"}',
    ],
)
def test_titles(saved, text):
    assert nk.read_features(saved(text)).titles(["007", 8, 7]) == ["Up (2009)", "Heat", None]


def test_a_date_and_a_time_of_day_make_one_time(saved):
    path = saved("user,item,rating,date,time\np,a,3,1970-01-05,10:00\np,a,5,1970-01-01,11:00:30\n")
    ratings = nk.read(path, duplicates="latest")
    assert (ratings["p"], ratings.times.tolist()) == ({"a": 3}, [4 * 86400 + 36000])


def test_other_times_are_not_when_a_rating_was_given(saved):
    assert nk.read(saved("user,item,rating,release_date\np,a,3,1995-01-05\n")).times is None
    assert nk.read(saved("user,item,watch_time\np,a,30\n")).times is None


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1252") for name in ("Zoë", "Noël", "Peña", "it\u2019s")),
        ("Paweł", "cp1250"),
        ("Иван", "cp1251"),
        ("東京物語", "cp932"),
    ],
)
def test_a_guessed_encoding_shows_what_it_gives(saved, name, encoding):
    path = saved(f"user,item,rating\n{name},Heat,3\n".encode(encoding))
    with pytest.warns(nk.NearkinWarning, match=f"gives '{name},Heat,3'.*encoding="):
        assert list(nk.read(path)) == [name]
    assert list(nk.read(path, encoding=encoding)) == [name]


def test_ids_keep_their_rows_when_a_skipped_row_changes_their_type(saved):
    with pytest.warns(nk.NearkinWarning, match="skipped 1"):
        ratings = nk.read(saved("user,item,rating\n10.0,a,1\n2.0,b,2\nTotal,,3\n"), skip_bad_rows=True)
    assert plain(ratings) == {10: {"a": 1}, 2: {"b": 2}}


def test_the_header_of_unnamed_pandas_columns(saved):
    path = saved(pd.DataFrame(ROWS).to_csv(index=False))
    with pytest.warns(nk.NearkinWarning, match="took line 1 for data"):
        nk.read(path)
    assert plain(nk.read(path, header=True)) == CLEAN


def test_merged_cells_and_hidden_sheets(saved):
    with pd.ExcelWriter(data := io.BytesIO(), engine="openpyxl") as writer:
        pd.DataFrame(RECORDS[:2]).to_excel(writer, sheet_name="old")
        pd.DataFrame(RECORDS).set_index(["user", "item"]).to_excel(writer, sheet_name="new")
        writer.book["old"].sheet_state = "hidden"
    assert plain(nk.read(saved(data.getvalue()))) == CLEAN
    assert nk.read(saved(data.getvalue()), sheet="old").n_ratings == 2


@pytest.mark.parametrize("last", [9780141036144, 2.5, "007"])
def test_a_long_worksheet_reads_as_its_csv(saved, last):
    rows = [["user", "item", "rating"], *([f"u{at}", 10**12 + at, at / 10] for at in range(300))]
    rows.append(["u", last, 1])
    from_csv = plain(nk.read(saved("\n".join(",".join(map(str, row)) for row in rows))))
    assert plain(nk.read(saved(workbook(data=rows)))) == from_csv


def test_a_list_of_names_is_not_split_at_spaces(saved):
    assert list(nk.read_features(saved("Toy Story\nThe Big Short\n")).ids) == ["The Big Short", "Toy Story"]
    assert nk.read_features(saved("1 Heat\n2 Up\n")).titles([2]) == ["Up"]


@pytest.mark.parametrize("as_lines", [True, False])
@pytest.mark.parametrize(
    ("last", "is_simple"),
    [
        ('{"rating": 0.1, "item": "2024-01-01", "user": 9007199254740993}', True),
        ('{"user": 1, "item": "007", "rating": null}', True),
        ('{"user": 1, "rating": 2}', True),
        ('{"user": 1.0, "item": "x", "rating": 1}', False),
        ('{"user": 123456789012345678901, "item": 7, "rating": "4,5"}', False),
        ('{"user": 1, "user": 2, "item": "x"}', False),
        ('{"user": 1, "item": "x", "rating": 1, "mystery": [[1]]}', False),
    ],
)
def test_arrow_reads_json_as_the_general_reader_does(saved, monkeypatch, as_lines, last, is_simple):
    records = [
        *(json.dumps({"user": at, "item": f"é{at % 7}", "rating": at % 5}) for at in range(2000)),
        last,
    ]
    path = saved("\n\n".join(records) if as_lines else f"[{', '.join(records)}]")

    def outcome():
        try:
            return plain(nk.read(path))
        except (nk.InputError, nk.NearkinWarning) as error:
            return str(error)

    assert (json_tables.flat_records(path.read_bytes()) is not None) == is_simple
    quick = outcome()
    monkeypatch.setattr(json_tables, "flat_records", lambda data: None)
    assert quick == outcome()


def test_a_file_of_many_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("nearkin.reading.formats.delimited.LONGEST_LINE", 2**16)
    pick, wanted = random.Random(1), {}
    rows = [(f"u{pick.randrange(900)}", pick.randrange(4000), pick.randrange(11) / 2) for _ in range(70_000)]
    for user, item, rating in rows:
        wanted.setdefault(user, {})[item] = rating
    text = "user,item,rating\n" + "".join(f"{user},{item},{rating}\n" for user, item, rating in rows)
    (path := tmp_path / "long.csv").write_text(text)
    assert nk.read(path, duplicates="latest") == wanted
    path.write_text(text + "u1,7,five\n")
    with pytest.raises(nk.InputError, match="line 70002: the rating 'five'"):
        nk.read(path)
