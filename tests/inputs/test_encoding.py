"""Misread columns, the missing code of genotype readers, and matching new data to a fit."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import sparsefold as sf
from sparsefold.inputs.encoding import Encoder
from sparsefold.support.arrays import as_dense

N = 120
AMOUNTS = np.random.default_rng(0).integers(900, 960, N) * 12.5
MOMENTS = pd.Timestamp("2023-11-20") + pd.to_timedelta(np.arange(N) % 40 * 1751, "min")


def through_csv(frame, **options):
    return pd.read_csv(io.StringIO(frame.to_csv(**options)))


def beside_age(values):
    return pd.DataFrame({"age": np.arange(N) % 50, "it": np.resize(values, N)})


@pytest.mark.parametrize(
    "form",
    ["{:,.2f}", "{:,.0f}", "${:.0f}", "-$ {:,.2f}", "({:,.0f})", "{:.1f} €", "EUR {:.0f}"]
    + ["{:.1f}%", "{:.0f} mg/dL", "{:.0f}kg", "{:.1f} kg/m2", "<{:.1f}", "'{:.0f}", "{:.1f} °C"],
)
@pytest.mark.parametrize("marks", [",.", ".,", " ,", "\xa0,", "'."])
def test_formatted_numbers_are_refused(form, marks):
    texts = [form.format(amount).translate(str.maketrans(",.", marks)) for amount in AMOUNTS]
    with pytest.raises(ValueError, match="'it' holds numbers stored as text.*to_numeric"):
        Encoder(beside_age(texts))


@pytest.mark.parametrize("token", ["?", ".", "-", "n.a.", "#DIV/0!", " ", "missing"])
@pytest.mark.parametrize("values", [AMOUNTS, np.arange(N) % 2, np.arange(N) % 4.0])
def test_the_token_that_made_numbers_text_is_named(token, values):
    frame = through_csv(beside_age([token, *values[1:]]), index=False)
    with pytest.raises(ValueError, match="'it' holds numbers.*na_values") as error:
        Encoder(frame)
    assert repr(token) in str(error.value)


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%d%b%Y"]
    + ["%a, %d %b %Y", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S+01:00", "%H:%M", "%I:%M %p"],
)
def test_dates_and_times_as_text_are_refused(form):
    with pytest.raises(ValueError, match="'it' holds dates or times.*to_datetime"):
        Encoder(beside_age(MOMENTS.strftime(form)))


@pytest.mark.parametrize(
    "levels",
    [["low", "Low", "high"], ["low", "low ", "high"], ["M", "F", "m"], ["AA", "Aa", " Aa"]]
    + [["New York", "New\xa0York", "Ohio"], ["yes", "YES"], ["no", "no.", "yes"]]
    + [["caf\xe9", "cafe\u0301", "bar"], ["AG", "ag", "GG"]],
    ids=str,
)
def test_levels_typed_in_two_ways_are_refused_unless_declared(levels):
    with pytest.raises(ValueError, match="'it' has levels that differ only by case, spaces"):
        Encoder(beside_age(levels))
    assert len(Encoder(beside_age(levels).astype({"it": "category"})).names) == 1 + len(levels)


@pytest.mark.parametrize(
    "levels",
    [
        ["AA", "Aa", "aa"],
        ["AaBb", "aabb", "AAbb", "AABB"],
        ["A", "a"],
        ["0/0", "0/1", "1/1", "./."],
        ["<5", *(f"{age}-{age + 4}" for age in range(5, 85, 5)), "85+"],
        ["0", "1", "2", "3+"],
        ["1", "2", "3", "unknown"],
        ["10 mg", "20 mg", "40 mg"],
        ["1st", "2nd", "3rd", *(f"{grade}th" for grade in range(4, 16))],
        [f"{number}{genome}" for number in range(1, 8) for genome in "ABD"],
        [f"site {number}" for number in range(40)],
        [f"{hour:02}:00-{hour + 1:02}:00" for hour in range(24)],
        [f"{month:02}" for month in range(1, 13)],
        pd.date_range("2020", periods=12, freq="MS").strftime("%B").tolist(),
        ["2024-01-05", "2024-02-09", "2024-03-01"],
    ],
    ids=lambda levels: levels[1],
)
def test_honest_factors_are_kept(levels):
    assert Encoder(beside_age(levels)).levels == {1: sorted(levels)}


def test_saved_row_numbers_are_refused_and_other_counters_are_not():
    frame = pd.DataFrame({"day": np.arange(N), "year": 1900 + np.arange(N), "id": np.arange(N) % 9})
    saved = through_csv(frame)
    numbered = {
        "Unnamed: 0": saved.sample(20, random_state=0),
        "Unnamed: 0.1": through_csv(saved),
        "index": frame.reset_index(),
        "patient_id": frame.assign(patient_id=frame.day[::-1].to_numpy() + 1001.0),
        "": pl.read_csv(frame.to_csv().encode()).rename(lambda name: name * (name in frame)),
    }
    for name, table in numbered.items():
        with pytest.raises(ValueError, match=f"{name!r} looks like saved row numbers"):
            Encoder(table)
    assert len(Encoder(frame.assign(index=AMOUNTS)).names) == 4
    assert Encoder(frame.reset_index(), {"index": "index"}).names.tolist() == list(frame)


INT8_FORMS = {
    "array": lambda X: X,
    "sparse": sparse.csr_matrix,
    "frame": lambda X: pd.DataFrame(X).add_prefix("x").assign(age=np.arange(len(X)) / 7),
    "nullable": lambda X: pd.DataFrame(X).add_prefix("x").astype("Int8").assign(site="a"),
    "polars": lambda X: pl.DataFrame(X, schema=["x0", "x1", "x2"], orient="row"),
}


def encoded(encoder, X, used, owner):
    source, aside = encoder.read_new(X, used, owner)
    return source.matrix(), aside


@pytest.mark.parametrize("form", INT8_FORMS.values(), ids=INT8_FORMS)
def test_the_missing_call_of_int8_is_missing(form):
    calls = np.random.default_rng(0).integers(3, size=(N, 3), dtype=np.int8)
    model = sf.SparseRegressor(alpha=0.01).fit(form(calls), calls.sum(axis=1))
    calls[5, 1] = -127
    uses = sf.CorrelationGroups().fit, model.predict, lambda X: model.fit(X, np.arange(N))
    for use in uses:
        with pytest.raises(ValueError, match="'x1' has a missing value: -127"):
            use(form(calls))


@pytest.mark.parametrize("form", INT8_FORMS.values(), ids=INT8_FORMS)
def test_int8_that_spans_its_range_is_numbers_even_in_one_new_row(form):
    X = np.random.default_rng(0).integers(-127, 128, size=(N, 3), dtype=np.int8)
    X[:, 2] = np.where(X[:, 2] > 0, 127, -127)
    X[0] = -127
    matrix, _ = encoded(Encoder(form(X)), form(X[:1]), np.arange(3), "it")
    assert as_dense(matrix).tolist() == [[-127] * 3]


@pytest.fixture
def visits():
    bands = pd.cut([3, 14, 25, 3], [0, 10, 20, 30, 40])
    return pd.DataFrame({"a": [1, 2, 3, 4], "site": list("uvuw"), "t": 0.5, "band": bands})


def test_new_frames_need_only_the_columns_in_use(visits):
    encoder = Encoder(visits, {"offset_column": "t"})
    spoilt = visits.assign(band=None, note=[[]] * 4).iloc[:, ::-1]
    fewer = pl.DataFrame({"t": [0.5] * 4, "site": list("uvuw"), "a": [1, 2, 3, 4]})
    for table in spoilt, pd.concat([spoilt, spoilt.note], axis=1), fewer:
        matrix, aside = encoded(encoder, table, np.array([3, 0]), "it")
        assert matrix.T.tolist() == [[0, 0, 0, 1], [1, 2, 3, 4]]
        assert aside["offset_column"].tolist() == [0.5] * 4
        assert encoded(encoder, table, np.zeros(0, int), "it")[0].shape == (4, 0)
    wrong = {
        "Missing: .'t'": visits.drop(columns="t"),
        "'t' has a missing": visits.assign(t=np.nan),
        "'a' has a missing": visits.assign(a=np.nan),
        "'site' has a missing": visits.assign(site=None),
        "never saw: .'x'": visits.assign(site="x"),
        "two columns named 'a'": pd.concat([visits, visits.a], axis=1),
    }
    for message, table in wrong.items():
        with pytest.raises(ValueError, match=message):
            encoded(encoder, table, np.array([3, 0]), "it")


def test_default_labels_are_positions():
    X = np.random.default_rng(0).normal(size=(5, 4))
    encoder, first = Encoder(pd.DataFrame(X[:, 1:])), np.array([0])
    with pytest.raises(ValueError, match="X has 4 features"):
        encoded(encoder, pd.DataFrame(X), first, "it")
    assert_array_equal(encoded(encoder, pd.DataFrame(X[:, 1:])[[2, 0]], first, "")[0], X[:, [1]])


def test_an_enum_keeps_its_levels_and_their_order():
    doses = pl.Enum(["none", "low", "high", "toxic"])
    encoder = Encoder(pl.DataFrame({"dose": ["high", "low", "high", "none"]}, {"dose": doses}))
    assert encoder.names[encoder.columns_of(0)].tolist() == ["dose=none", "dose=low", "dose=high"]
    with pytest.warns(UserWarning, match="'toxic'"):
        assert not encoded(encoder, pl.DataFrame({"dose": ["toxic"]}), np.arange(3), "")[0].any()


def test_an_encoder_is_plain_data(visits):
    encoder = Encoder(visits, {"offset_column": "t"})
    matrix, _ = encoder.encode(visits)
    assert json.loads(json.dumps(encoder.__getstate__()))["levels"]["3"][0] == "(0, 10]"
    assert_array_equal(pickle.loads(pickle.dumps(encoder)).encode(visits)[0], matrix)


def test_a_model_predicts_from_the_columns_that_it_selected():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(N, 3)), columns=list("abc")).assign(site=["u", "v"] * 60)
    model = sf.SparseRegressor(alpha=0.5).fit(X, 2 * X.c - 3 * X.a)
    expected = model.intercept_ + model.coef_[0] * X.a + model.coef_[2] * X.c
    for table in X[["c", "a"]], X.assign(b=np.nan, site="w"), pl.DataFrame(X.to_dict("list")):
        np.testing.assert_allclose(model.predict(table), expected)


@pytest.mark.parametrize("labels", [list("baba"), [7, 3, 7, 3], pd.Categorical(list("baba"))])
def test_strata_are_labels_of_any_type(labels):
    frame = pd.DataFrame({"age": [50.0, 61, 47, 70], "site": labels})
    encoder = pickle.loads(pickle.dumps(Encoder(frame, {"strata_column": "site"})))
    assert encoder.names.tolist() == ["age"] and encoder.strata == sorted(set(labels))
    assert encoder.encode(frame)[1]["strata_column"].tolist() == [1, 0, 1, 0]
    assert encoder.read_strata(frame[:1], "it").tolist() == [1]
    with pytest.raises(ValueError, match=r"'site' has strata that the fit never saw: \['new'\]"):
        encoder.read_strata(frame.assign(site="new"), "it")
    with pytest.raises(ValueError, match="'site' has a missing"):
        encoder.read_strata(frame.assign(site=None), "it")


def test_strata_in_an_array():
    X = np.array([[0.5, 30], [0.1, 10], [0.2, 30]])
    assert Encoder(X, {"strata_column": 1}).encode(X)[1]["strata_column"].tolist() == [1, 0, 1]
