"""`help()` teaches: every public call describes its parameters, has real types, and its examples run."""

import doctest
import inspect
import re

import pytest

import nearkin as nk
import nearkin.evaluation


def public_calls():
    """Each public function and class, and each method of theirs that docs/api.md could name."""
    names = {name: getattr(nk, name) for name in nk.__all__}
    names |= {f"evaluation.{name}": getattr(nk.evaluation, name) for name in ("score_lists", "Truth")}
    names |= {f"normalize.{name}": step for name, step in nk.normalize.NORMALIZERS.items()}
    names |= {"normalize.parse": nk.normalize.parse, "datasets.critics": nk.datasets.critics}
    for name, value in names.items():
        if callable(value) and not (inspect.isclass(value) and issubclass(value, BaseException)):
            yield name, value
        if inspect.isclass(value):
            for member, method in vars(value).items():
                if inspect.isroutine(method) and not member.startswith("_") and member not in INNER:
                    yield f"{name}.{member}", getattr(value, member)


# The packages call these among themselves.
INNER = {"from_parts", "from_columns", "adopt_transpose"}
CALLS = {name: call for name, call in public_calls() if callable(call)}


def parameters_of(call):
    return [one for one in inspect.signature(call).parameters.values() if one.name not in ("self", "cls")]


@pytest.mark.parametrize("name", CALLS)
def test_every_parameter_is_described(name):
    text = inspect.getdoc(CALLS[name]) or ""
    entries = re.findall(r"^(?=\S)([*\w, ]+?)(?: :.*)?\n +\S", text, re.MULTILINE)
    described = {word for entry in entries for word in re.findall(r"\w+", entry)}
    assert text
    assert [one.name for one in parameters_of(CALLS[name]) if one.name not in described] == []


@pytest.mark.parametrize("name", [name for name, call in CALLS.items() if not hasattr(call, "_fields")])
def test_no_parameter_is_of_any_type(name):
    vague = [
        one.name for one in parameters_of(CALLS[name]) if one.annotation in (inspect.Parameter.empty, "Any")
    ]
    assert (
        vague + [one.name for one in parameters_of(CALLS[name]) if str(one.annotation) == "typing.Any"] == []
    )


@pytest.mark.parametrize("name", [name for name, call in CALLS.items() if ">>>" in (call.__doc__ or "")])
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(CALLS[name].__doc__, {"nk": nk}, name, None, None)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(examples).failed == 0
