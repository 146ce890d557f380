"""The Cox loss and its paths, against the definition."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from survival_oracle import deviance, make_survival, shares

import sparsefold as sf
from oracles import PENALTIES, assert_close, groups_for, score_path
from sparsefold.engine.designs.base import Panel
from sparsefold.families import Cox
from sparsefold.families.survival.concordance import concordance

TIES = ["efron", "breslow"]


def path_of(X, y, **options):
    return sf.fit_path(X, y, **{"family": "cox", "alphas": 8, "tol": 1e-9} | options)


@pytest.mark.parametrize("ties", TIES)
@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("spread", [1, 40, 1e4])
def test_the_loss_is_its_definition_at_any_linear_predictor(ties, late, spread):
    X, y, _ = make_survival(p=11, late=late, strata=3)
    rng = np.random.default_rng(0)
    eta, weights = spread * rng.normal(size=len(y)), rng.uniform(0.1, 3, len(y))
    weights /= weights.sum()
    loss = Cox(ties).bind(Cox().encode(y)[0], weights)
    m, pi = shares(y, eta, weights, ties)
    assert 2 * loss.value(eta) == pytest.approx(deviance(y, eta, weights, ties), rel=1e-12)
    assert_close(loss.score(eta), weights * y["event"] - m @ pi, 1e-10)
    assert np.allclose(loss.curvature(eta), m @ (pi * (1 - pi)), rtol=1e-9, atol=1e-14)
    centred = X - (pi @ X)[:, None]
    hessian = np.einsum("k,ki,kia,kib->ab", m, pi, centred, centred)
    assert np.allclose(loss.hessian(eta, Panel.of(X.T)), hessian, rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("shape", [(150, 20), (50, 120)])
@pytest.mark.parametrize("elaborate", [False, True])
def test_every_penalty_is_optimal(penalty, shape, elaborate):
    X, y, groups = make_survival(*shape, late=elaborate, strata=2 * elaborate)
    rng, n = np.random.default_rng(0), len(y)
    weights = rng.uniform(0.5, 2, n) if elaborate else np.ones(n)
    offset, ties = elaborate * rng.normal(0, 0.3, n), TIES[shape[0] % 3 > 0]
    options = {"penalty": penalty, "groups": groups_for(penalty, groups), "sample_weight": weights}
    path = path_of(X, y, family=Cox(ties), offset=offset, tol=1e-6, alphas=20, **options)
    assert path.coefs[-1].any() and not path.coefs[0].any()
    for alpha, coef in zip(path.alphas, path.coefs, strict=True):
        # The gradient is that of a Poisson model of the events, whose means are those expected.
        m, pi = shares(y, X @ coef + offset, weights, ties)
        as_poisson = np.log(np.maximum(m @ pi / weights, 1e-300)) - X @ coef
        fit = [alpha], coef[None], np.zeros(1)
        events = y["event"].to_numpy(float)
        assert score_path(X, events, *fit, family="poisson", offset=as_poisson, **options)[1] < 2e-6


def test_the_path_reports_the_total_deviance():
    X, y, _ = make_survival()
    path = path_of(X, y)
    assert path.deviance == pytest.approx([deviance(y, eta) for eta in path.predict(X).T])
    assert path.df.tolist() == np.count_nonzero(path.coefs, axis=1).tolist()


@pytest.mark.parametrize("ties", TIES)
def test_the_order_of_tied_rows_does_not_matter(ties):
    X, y, _ = make_survival(late=True)
    order = np.random.default_rng(0).permutation(len(y))
    shuffled = path_of(X[order], y.iloc[order], family=Cox(ties))
    assert_close(shuffled.coefs, path_of(X, y, family=Cox(ties)).coefs)


def test_cutting_rows_into_intervals_changes_only_the_scale_of_alpha():
    X, y, _ = make_survival()
    cut = 0.1 * y["time"] + 0.2 * y["time"]
    first = pd.DataFrame({"start": 0, "time": cut, "event": False})
    second = y.assign(start=0.3 * y["time"])
    assert (first["time"] != second["start"]).any()
    whole, parts = path_of(X, y), path_of(np.r_[X, X], pd.concat([first, second]))
    assert_close(parts.coefs, whole.coefs)
    assert parts.alphas == pytest.approx(whole.alphas / 2)


def test_times_that_differ_by_rounding_are_tied():
    X, y, _ = make_survival()
    age = np.random.default_rng(0).uniform(20, 80, len(y))
    elapsed = (age + y["time"] / 3) - age
    assert elapsed.nunique() > y["time"].nunique()
    assert_close(path_of(X, y.assign(time=elapsed)).coefs, path_of(X, y).coefs)


@pytest.mark.parametrize("ties", TIES)
def test_counts_are_repeated_rows(ties):
    X, y, _ = make_survival(late=True, strata=2)
    counts = np.random.default_rng(0).integers(0, 5, len(y))
    rows = np.arange(len(y)).repeat(counts)
    table = path_of(X, y, family=Cox(ties), sample_weight=counts, weight_type="counts")
    repeated = path_of(X[rows], y.iloc[rows], family=Cox(ties))
    assert_close(table.coefs, repeated.coefs)
    assert table.deviance == pytest.approx(repeated.deviance)


def test_a_table_of_millions_of_tied_events_is_exact():
    y, _ = Cox().encode({"time": [1, 1, 1], "event": [1, 1, 0]})
    counts, eta = np.array([2e6, 1e6, 7]), np.array([0.5, -1, 2])
    loss, sizes = Cox().bind(y, counts), counts * np.exp(eta)
    left = np.arange(1, 3e6 + 1) / 3e6
    total = np.log((sizes[2] + left * sizes[:2].sum()) / (left * 3e6)).sum() - counts[:2] @ eta[:2]
    assert len(loss.sets.term_nodes) < 20_000
    assert loss.value(eta) == pytest.approx(total / counts.sum(), rel=1e-12)


@pytest.mark.parametrize("form", [sparse.csr_array, np.asfortranarray, lambda X: X.astype(bool)])
@pytest.mark.parametrize("penalty", ["lasso", "group_lasso"])
def test_the_storage_of_x_does_not_matter(form, penalty):
    X, y, groups = make_survival(binary=True)
    options = {"penalty": penalty, "groups": groups_for(penalty, groups)}
    assert_close(path_of(form(X), y, **options).coefs, path_of(X + 5, y, **options).coefs)


@pytest.mark.parametrize("late", [False, True])
def test_small_alphas_on_wide_data_stay_finite(late):
    X, y, _ = make_survival(40, 100, tied=False, late=late)
    path = path_of(X, y, alphas=40, alpha_min_ratio=1e-8, tol=1e-4)
    assert "saturated" in path.stop_reason and np.isfinite(path.coefs).all()
    beyond = path_of(X, y, alphas=[1e-6], tol=1e-4)
    eta = beyond.predict(X)[:, 0]
    assert beyond.kkt[0] <= 1e-4 and np.ptp(eta) > 100
    assert beyond.deviance[0] == pytest.approx(deviance(y, eta), rel=1e-6)


def records(**fields):
    return np.rec.fromarrays(list(fields.values()), names=list(fields))


@pytest.mark.parametrize(
    "form",
    [
        lambda time, event: records(Status=event, Survival_in_days=time),
        lambda time, event: records(days=time, died=event),
        lambda time, event: records(time=time, event=event.astype(int)),
        lambda time, event: pl.DataFrame({"event": event, "time": time}),
        lambda time, event: pd.DataFrame({"time": time, "event": event}).convert_dtypes(),
        lambda time, event: {"time": list(time), "event": list(event)},
        lambda time, event: np.c_[time, event],
        lambda time, event: np.c_[event, time],
        lambda time, event: {"time": (time - 1) * 1e-8, "event": event},
        lambda time, event: {"start": 0 * time - 99, "time": time - 50, "event": event},
    ],
)
def test_every_form_of_y_gives_the_same_fit(form):
    X, y, _ = make_survival()
    given = form(y["time"].to_numpy(), y["event"].to_numpy())
    assert np.array_equal(path_of(X, given).coefs, path_of(X, y).coefs)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda y: y.assign(event=y["event"] + 1), "1, 2.*event == 2"),
        (lambda y: y.assign(event=y.index % 3), "0, 1, 2. Say which code"),
        (lambda y: y.assign(event=y["event"].map({True: "dead", False: "alive"})), "'alive'"),
        (lambda y: y.set_axis(["event", "time"], axis=1), "swapped"),
        (lambda y: y.rename(columns={"event": "censored"}), "'time' and 'event'.*censored"),
        (lambda y: y.assign(entry=0), "entry"),
        (lambda y: y["time"], "'time' and 'event'.*shape"),
        (lambda y: np.c_[y["time"], y["event"] + 1], "which column"),
        (lambda y: y.assign(time=y["time"].mask(y.index == 3)), "'time' has a missing.*row 3"),
        (lambda y: y.assign(event=y["event"].mask(y.index == 3)), "'event' has a missing.*row 3"),
        (lambda y: y.assign(time=pd.to_timedelta(y["time"], "D")), "'time' must hold real"),
        (lambda y: y.assign(time=y["time"] - 2), "'time' is negative"),
        (lambda y: y.assign(start=1), "'start' must come before"),
        (lambda y: y.assign(stratum=np.nan), "'stratum' has a missing"),
        (lambda y: y.assign(event=0), "no event"),
        (lambda y: y[1:], "119 rows"),
        (lambda y: y[:0], "0 rows"),
        (lambda y: {"time": y["time"], "event": y["event"][1:]}, "same length"),
    ],
)
def test_a_bad_response_is_explained(spoil, message):
    X, y, _ = make_survival()
    with pytest.raises(ValueError, match=message):
        path_of(X, spoil(y))


def test_a_misspelt_rule_for_ties_lists_the_choices():
    with pytest.raises(ValueError, match="ties must be one of 'efron', 'breslow'"):
        path_of(*make_survival()[:2], family=Cox("exact"))


@pytest.mark.parametrize("late", [False, True])
def test_concordance_counts_every_comparable_pair(late):
    X, y, _ = make_survival(late=late, strata=3)
    risk, weights = X[:, 0].round(), np.random.default_rng(0).lognormal(0, 2, len(y))
    right = total = 0
    for i, row in y[y["event"]].iterrows():
        outlives = (y["time"] > row["time"]) | ((y["time"] == row["time"]) & ~y["event"])
        others = outlives & (y.get("start", 0) < row["time"]) & (y["stratum"] == row["stratum"])
        right += weights[i] * weights[others] @ (1 + np.sign(risk[i] - risk[others])) / 2
        total += weights[i] * weights[others].sum()
    assert concordance(y, risk, weights) == pytest.approx(right / total, rel=1e-10)
    assert np.isnan(concordance(y.assign(time=99, event=True), risk, weights))


@pytest.mark.parametrize("n_strata", [1, 50])
def test_a_path_ends_once_nearly_all_rivals_are_ruled_out(n_strata):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 2))
    y = {"time": np.exp(-X[:, 0]), "event": np.ones(100), "stratum": np.arange(100) % n_strata}
    path = path_of(X, y, alphas=200, alpha_min_ratio=1e-7, tol=1e-4)
    rivals = np.expm1(path.deviance / 200)  # of a typical event
    assert "saturated" in path.stop_reason and rivals[-1] < 0.01 * rivals[0] < rivals[-2]
