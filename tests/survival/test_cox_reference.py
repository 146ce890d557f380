"""Cox fits against R's survival, glmnet and grpreg, stored by reference/make_reference.R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sparsefold as sf
from oracles import assert_close, groups_for
from sparsefold.engine.designs.base import Panel
from sparsefold.families import Cox
from sparsefold.inputs.data import check_data
from sparsefold.tuning.sandwich import sandwich

FOLDER = Path(__file__).parent / "reference"
DATA = pd.read_csv(FOLDER / "data.csv")
X = DATA.filter(regex=r"^x\d")
COXPH = pd.read_csv(FOLDER / "coxph.csv", index_col=[0, 1, 2, 3])
GLMNET = pd.read_csv(FOLDER / "glmnet.csv").groupby(["late", "stratified", "weighted"])
GRPREG = pd.read_csv(FOLDER / "grpreg.csv").groupby("penalty")


def problem(late, stratified, weighted):
    y = DATA[["time", "event", "start"] if late else ["time", "event"]]
    by_row = {"sample_weight": DATA["weight"], "offset": DATA["offset"]} if weighted else {}
    return y.assign(stratum=DATA["site"]) if stratified else y, by_row


@pytest.mark.parametrize(("ties", "late", "stratified", "weighted"), COXPH.index)
def test_the_unpenalized_model_is_coxph(ties, late, stratified, weighted):
    theirs = COXPH.loc[ties, late, stratified, weighted]
    y, by_row = problem(late, False, weighted)
    table = X.join(DATA["site"]) if stratified else X
    model = sf.SparseCox(alpha=0, ties=ties, strata_column="site" if stratified else None)
    model.fit(table, y, **by_row)
    assert_close(model.coef_, theirs[X.columns].to_numpy(), 1e-7)
    assert model.score(table, y, **by_row) == pytest.approx(theirs["concordance"], abs=1e-8)
    curves = model.predict_survival(table, [1, 2.5, 6], by_row.get("offset"))
    assert_close(curves[:3].ravel(), theirs.filter(like="curve").to_numpy(), 1e-7)


@pytest.mark.parametrize(("ties", "late", "stratified", "weighted"), COXPH.index)
def test_the_likelihood_and_its_variances_are_coxphs(ties, late, stratified, weighted):
    theirs = COXPH.loc[ties, late, stratified, weighted]
    y, by_row = problem(late, stratified, weighted)
    data = check_data(X, y, Cox(ties), cv_groups=DATA["patient"], **by_row)
    loss, panel = data.loss(), Panel.of(X.to_numpy().T)
    eta, total = panel.predict(theirs[X.columns].to_numpy()), np.sum(DATA["weight"] ** weighted)
    assert total * (loss.value(0 * eta) - loss.value(eta)) == pytest.approx(theirs["gain"])
    variances = np.linalg.inv(total * loss.hessian(eta, panel)).diagonal()
    assert variances**0.5 == pytest.approx(theirs.filter(regex="^se").to_numpy())
    n, n_clusters = len(X), DATA["patient"].nunique()
    small_sample = n_clusters / (n_clusters - 1) * (n - 1) / (n - X.shape[1])  # R makes none
    robust = sandwich(data, panel, eta).diagonal() / small_sample
    assert robust**0.5 == pytest.approx(theirs.filter(like="robust").to_numpy())


@pytest.mark.parametrize(("late", "stratified", "weighted"), GLMNET.groups)
def test_the_elastic_net_is_glmnets(late, stratified, weighted):
    theirs = GLMNET.get_group((late, stratified, weighted))
    y, by_row = problem(late, stratified, weighted)
    options = {"alphas": theirs["alpha"], "l1_ratio": 0.5 if weighted else 1, "tol": 1e-9}
    ours = sf.fit_path(X, y, family=Cox("breslow"), **options, **by_row)
    assert_close(ours.coefs, theirs[X.columns].to_numpy(), 1e-5)


@pytest.mark.parametrize("penalty", GRPREG.groups)
def test_the_path_is_grpsurvs(penalty):
    theirs, y = GRPREG.get_group(penalty), {"time": DATA["exact"], "event": DATA["event"]}
    options = {"penalty": penalty, "groups": groups_for(penalty, [1, 1, 1, 2, 2, 3, 4, 4])}
    ours = sf.fit_path(X, y, family="cox", alphas=12, alpha_min_ratio=0.01, tol=1e-9, **options)
    assert ours.alphas == pytest.approx(theirs["alpha"], rel=1e-6)
    assert_close(ours.coefs, theirs[X.columns].to_numpy(), 1e-5)
