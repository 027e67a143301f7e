"""Results as a stream, a Parquet file or a folder of them."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

import nearkin as nk
from nearkin.cli import main
from nearkin.scale import tiles
from tests.recommenders import shop
from tests.scale.jobs import assert_folder_holds, in_parts, long_table, stars


@pytest.mark.parametrize("memory", [None, "3MB"])
def test_blocks_and_files_hold_the_graph(memory, tmp_path):
    graph, options = nk.neighbors(stars(), 100), {"threads": 1, "memory": memory}
    blocks = list(nk.neighbor_blocks(stars(), 100, **options))
    assert len(blocks) > 1
    assert pa.concat_tables(blocks) == graph.to_arrow()
    nk.write_neighbors(stars(), tmp_path / "all.parquet", 100, **options)
    assert pq.read_table(tmp_path / "all.parquet") == graph.to_arrow()
    nk.write_neighbors(stars(), tmp_path / "parts", 100, **options)
    assert_folder_holds(tmp_path / "parts", graph)


def test_the_first_block_comes_before_the_last_tile(tiles_run):
    blocks = nk.neighbor_blocks(stars(), 7, threads=1, memory="1MB")
    next(blocks)
    early = len(tiles_run)
    list(blocks)
    assert 0 < 2 * early < len(tiles_run)


@pytest.mark.parametrize("name", ["none.parquet", "none"])
@pytest.mark.parametrize(
    "rows", [sparse.csr_array((0, 0)), sparse.csr_array((900, 5)), sparse.eye_array(900)]
)
def test_no_matches_still_give_the_columns(rows, name, tmp_path):
    nk.write_neighbors(rows, tmp_path / name, threads=1, memory="200kB")
    table = pq.read_table(tmp_path / name)
    assert (len(table), table.column_names) == (0, ["id", "rank", "neighbor", "score", "overlap"])


@pytest.mark.parametrize("name", ["out.parquet", "out"])
def test_an_interrupted_run_leaves_nothing(name, tmp_path, monkeypatch):
    def within(*arguments, tile=tiles.within):
        block = arguments[-1]
        if list(tmp_path.rglob("part-*")) or block.positions[-1] == 899:
            raise KeyboardInterrupt
        return tile(*arguments)

    monkeypatch.setattr(tiles, "within", within)
    with pytest.raises(KeyboardInterrupt):
        nk.write_neighbors(stars(), tmp_path / name, 7, threads=1, memory="1MB")
    assert not list(tmp_path.iterdir())


def test_a_folder_in_use_is_not_written_over(tmp_path):
    (tmp_path / "mine.txt").write_text("keep")
    for target in (tmp_path, tmp_path / "mine.txt"):
        with pytest.raises(nk.InputError, match="Will not write over"):
            nk.write_neighbors(stars(), target)
    assert (tmp_path / "mine.txt").read_text() == "keep"
    with pytest.raises(nk.InputError, match=r"Cannot write .*absent"):
        nk.write_neighbors(stars(), tmp_path / "absent" / "out")


def test_a_misspelled_option_is_named(tmp_path):
    with pytest.raises(TypeError, match="shrnk"):
        nk.write_neighbors(stars(), tmp_path / "out", shrnk=3)


def test_recommendations_stream_to_parquet(tmp_path):
    model = shop.fitted("item-knn")
    model.write_recommendations(tmp_path / "lists.parquet", 4, memory="10kB")
    assert pq.read_table(tmp_path / "lists.parquet") == model.recommend_all(4)
    assert pq.read_metadata(tmp_path / "lists.parquet").num_row_groups > 1


@pytest.mark.parametrize("name", ["item-knn", "item-knn by target", "user-knn", "content-knn", "blend"])
def test_streamed_similar_items_are_the_models_own(name):
    model = shop.fitted(name)
    assert pa.concat_tables(model.similar_item_blocks(4)) == model.all_similar_items(4)


def test_the_commands_take_a_budget(tmp_path, monkeypatch, tiles_run):
    monkeypatch.chdir(tmp_path)
    ratings = nk.read(in_parts(long_table(stars()), tmp_path / "in"))
    graph, model = nk.neighbors(ratings.T, 10), nk.ItemKNN(k=5).fit(ratings)
    for command in [
        "similar in --all-items --metric cosine -o items.parquet",
        "similar in --all-items --metric cosine --to-folder items",
        "fit in --model item-knn:k=5 -o model",
        "similar model --all-items -o alike.parquet",
    ]:
        tiles_run.clear()
        assert main([*command.split(), "--memory", "700kB", "--threads", "1"]) == 0
        assert tiles_run
    assert main(["recommend", "model", "--all-users", "--memory", "200kB", "-o", "lists.parquet"]) == 0
    assert pq.read_table("items.parquet") == graph.to_arrow()
    assert_folder_holds("items", graph)
    assert pq.read_table("alike.parquet") == model.all_similar_items()
    assert pq.read_table("lists.parquet") == model.recommend_all()
    assert pq.read_metadata("lists.parquet").num_row_groups > 1


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("similar in --all-users --memory 5kB", "the memory budget is 5.0 kB"),
        ("recommend absent.csv --all-users --memory much", "memory is a size"),
        ("similar in --user u1 --memory 1GB", "are for --all-users or --all-items"),
        ("similar in --all-users --to-folder out -o out.csv", "leave out -o"),
        ("similar in --all-users --to-folder in", "over the input"),
    ],
)
def test_the_commands_say_what_is_wrong(command, said, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    in_parts(long_table(stars()), tmp_path / "in")
    assert main(command.split()) == 1
    out, error = capsys.readouterr()
    assert said in error
    assert not out
