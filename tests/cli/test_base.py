"""What all commands share, tried on `info` and on a command made for the purpose."""

import gzip
import io
import json
import subprocess
import sys
from types import SimpleNamespace
from typing import Annotated

import pytest

import nearkin as nk
from nearkin.cli import app, main
from nearkin.cli.options import Info, Source
from nearkin.cli.output import Output
from nearkin.cli.parameters import Option
from nearkin.core import progress


def dump(source: Source, info: Info, output: Output, stop: Annotated[bool, Option()] = False):
    def batches():
        progress.report("Compiling")
        progress.report("Compiling")
        progress.report("Working", 0.5)
        yield from source.read().to_arrow().to_batches(1)
        if stop:
            raise KeyboardInterrupt

    output.write(batches(), {"item": info.items})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(app, "COMMANDS", ["info", "dump"])
    monkeypatch.setitem(sys.modules, "nearkin.cli.dump", SimpleNamespace(dump=dump))
    (tmp_path / "r.csv").write_text("user,item,rating\na,1,4\na,2,4\nb,1,2\n")
    (tmp_path / "i.csv").write_text("id,title\n1,[b]Up\x1b\n")
    return tmp_path


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True, **options)


def test_help_imports_nothing_heavy():
    run = python("-X", "importtime", "-m", "nearkin", "--help")
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numba", "scipy", "duckdb", "numpy", "pyarrow"}


def test_reading_standard_input_imports_no_pandas():
    run = python(
        "-X", "importtime", "-m", "nearkin", "info", "-", "--item-info", "i.csv", input="1;2;4,5\n1;3;4\n"
    )
    assert "ratings from 4 to 4.5" in run.stdout
    assert "pandas" not in run.stderr


def test_version(capsys):
    assert (main(["--version"]), capsys.readouterr().out) == (0, f"nearkin {nk.__version__}\n")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("info no.csv", 1, "no such file"),
        ("info r.csv --user-column usr", 1, "Did you mean 'user'"),
        ("info r.csv --duplicates x", 2, "--duplicates"),
        ("info", 2, "SOURCE"),
        ("dump r.csv -o out.xyz", 1, "--format"),
        ("dump r.csv -o ./r.csv", 1, "over the input"),
        ("dump r.csv --item-info i.csv -o i.csv", 1, "over the input"),
        ("dump r.csv -o no/out.csv", 1, "folder does not exist"),
    ],
)
def test_an_error_is_one_line(capsys, arguments, status, cause):
    assert main(arguments.split()) == status
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err


def test_info(capsys, folder):
    (folder / "r.csv").write_text("user,item,rating\na,1,4\na,2,4\nb,1,1\nb,1,2\n")
    assert main(["info", "r.csv", "--format", "json", "--item-info", "i.csv"]) == 0
    out, err = capsys.readouterr()
    facts = json.loads(out)
    assert [facts[name] for name in ("ratings", "users", "items", "density", "repeats")] == [3, 2, 2, 0.75, 1]
    assert [(bar["from"], bar["count"]) for bar in facts["histogram"]] == [(2, 1), (4, 2)]
    assert facts["item_info"]["covered"] == 1
    assert (err[:25], err.count("\n")) == ("warning: Found 1 repeated", 1)


def test_titles_go_to_standard_output_and_notes_to_standard_error(capsys):
    assert main(["dump", "r.csv", "--item-info", "i.csv", "--format", "json"]) == 0
    out, err = capsys.readouterr()
    assert [row["title"] for row in json.loads(out)] == ["[b]Up\x1b", None, "[b]Up\x1b"]
    assert err == "Compiling\n"


@pytest.mark.parametrize("name", ["o.csv", "o.json", "o.parquet", "o.csv.gz"])
def test_the_suffix_picks_the_format(folder, name):
    assert main(["dump", "r.csv", "-o", name]) == 0
    data = (folder / name).read_bytes()
    start = {"csv": b"user", "json": b"[", "parquet": b"PAR1"}[name.split(".")[1]]
    assert (gzip.decompress(data) if name.endswith("gz") else data).startswith(start)
    assert nk.read(name) == nk.read("r.csv")


def test_ctrl_c_leaves_the_old_file(folder):
    (folder / "o.csv").write_text("old")
    assert main(["dump", "r.csv", "-o", "o.csv", "--stop"]) == 130
    assert (folder / "o.csv").read_text() == "old"
    assert len(list(folder.iterdir())) == 3


def test_a_closed_pipe_ends_quietly():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "nearkin", "info", "-"], **pipes) as process:
        process.stdout.close()
        process.stdin.write(b"user,item\n1,2\n")
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_terminal_gets_a_bar_and_no_control_characters(monkeypatch):
    class Terminal(io.TextIOWrapper):
        def isatty(self):
            return True

    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stdout", out := Terminal(io.BytesIO(), "utf-8"))
    monkeypatch.setattr(sys, "stderr", err := Terminal(io.BytesIO(), "utf-8"))
    assert main(["dump", "r.csv", "--item-info", "i.csv", "--format", "csv"]) == 0
    assert rb"[b]Up\u001b" in out.buffer.getvalue()
    assert b"Working" in err.buffer.getvalue()
    assert b"50%" in err.buffer.getvalue()


def test_info_on_a_saved_model(capsys):
    nk.Popular().fit(nk.read("r.csv")).save("m.nearkin")
    assert main(["info", "m.nearkin", "--format", "json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["model"].partition("(")[0], facts["ratings"]) == ("Popular", 3)
