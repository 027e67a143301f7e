import math

import pytest

from nearkin import InputError, metrics
from nearkin.core.specs import call_with, look_up, parse_spec, parse_specs


def test_values_get_their_types():
    name, settings = parse_spec(" knn : k=50, p=inf,min-score=-.5,on=True,off=false,c=None,by=item")
    assert name == "knn"
    assert settings == {
        "k": 50,
        "p": math.inf,
        "min_score": -0.5,
        "on": True,
        "off": False,
        "c": None,
        "by": "item",
    }
    assert type(settings["k"]) is int


def test_a_value_can_be_a_spec():
    assert parse_spec("knn:metric=minkowski:p=3,normalize=(log,bm25:k1=9,b=1),k=2") == (
        "knn",
        {"metric": "minkowski:p=3", "normalize": "log,bm25:k1=9,b=1", "k": 2},
    )


def test_a_chain_keeps_settings_with_their_step():
    assert parse_specs("log,bm25:k1=100,b=0.8,center:by=item") == [
        ("log", {}),
        ("bm25", {"k1": 100, "b": 0.8}),
        ("center", {"by": "item"}),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "start with a name"),
        ("p=3", "start with a name"),
        ("m:3", "key=value"),
        ("m:p=", "key=value"),
        ("m:p=1,p=2", "twice"),
        ("m:p=(1", "parentheses"),
        ("m:p=)(", "parentheses"),
    ],
)
def test_bad_text_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_spec(text)


def test_names_and_keys_are_checked():
    def power(base, exponent, offset=0):
        return base**exponent + offset

    assert call_with(look_up("To-Power", {"to_power": power}, "step"), {"exponent": 3}, 2) == 8
    with pytest.raises(InputError, match=r"Unknown step 'powr'. Did you mean 'power'"):
        look_up("powr", {"power": power}, "step")
    with pytest.raises(InputError, match=r"power has no setting 'base'. It takes exponent, offset"):
        call_with(power, {"base": 3}, 2)
    with pytest.raises(InputError, match="power needs the setting exponent"):
        call_with(power, {}, 2)


@pytest.mark.parametrize("limit", ["min_overlap", "shrink", "min_score"])
def test_a_number_past_any_float_is_refused(limit):
    with pytest.raises(InputError, match=limit):
        metrics.get(f"cosine:{limit}={10**400}")
