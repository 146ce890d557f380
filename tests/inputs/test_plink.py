"""`read_plink`: the format's pitfalls, and its table as an X for models and tools."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, train_test_split

import sparsefold as sf

bed_reader = pytest.importorskip("bed_reader")
N, P = 301, 40
IDS = [str(1000 + i) for i in range(N)]
NAMES = [f"rs{j}" for j in range(P)]


def write(folder, calls, name="study", **properties):
    n, p = calls.shape
    lines = {"iid": IDS[:n], "sid": NAMES[:p], "allele_1": ["A"] * p, "allele_2": ["G"] * p}
    bed_reader.to_bed(folder / f"{name}.bed", calls, lines | properties)
    return folder / f"{name}.bed"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The table, the same as a frame of floats, and a response."""
    rng = np.random.default_rng(0)
    calls = rng.binomial(2, 0.3, (N, P)).astype(float)
    others = pd.DataFrame({"age": rng.normal(50, 9, N), "sex": rng.choice(["F", "M"], N)}, IDS)
    y = calls[:, 3] - calls[:, 17] + others["age"].to_numpy() / 9 + rng.normal(0, 0.7, N)
    calls[rng.random((N, P)) < 0.03] = np.nan
    path = write(tmp_path_factory.mktemp("plink"), calls, chromosome=["1"] * 20 + ["X"] * 20)
    frame = pd.concat([pd.DataFrame(calls, IDS, NAMES), others], axis=1)
    return sf.read_plink(path, covariates=others.sample(frac=1, random_state=0)), frame, y


def test_the_first_allele_is_counted(tmp_path):
    """In the format, from the lowest bits: 00 is two of the first, 01 missing, 10 one, 11 none."""
    (tmp_path / "a.b.bed").write_bytes(bytes([0x6C, 0x1B, 0x01, 0b11_10_01_00, 0b10]))
    (tmp_path / "a.b.bim").write_text("7 rs#1 0 1200 T C\n")
    (tmp_path / "a.b.fam").write_text("".join(f"f\t{who} 0 0 1 -9\n" for who in [*"abcd", "NA"]))
    X = sf.read_plink(tmp_path / "a.b")
    assert_array_equal(X["rs#1"], [2, np.nan, 1, 0, 1])
    assert X.variants.loc["rs#1"].tolist() == ["7", 1200, "T", "C"]
    assert X.index[-1] == "NA"


@pytest.mark.parametrize("suffix", [".bed", ".bim", ".fam"])
def test_files_that_do_not_belong_together_are_refused(tmp_path, suffix):
    path = write(tmp_path, np.ones((9, 4))).with_suffix(suffix)
    content = path.read_bytes()
    path.write_bytes(content[:-1] if suffix == ".bed" else content.partition(b"\n")[2])
    with pytest.raises(ValueError, match=r"has \d+ bytes, but the \d samples of its \.fam"):
        sf.read_plink(tmp_path / "study.bed")


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".bed", b"chr1\t100\t200\n", "not a PLINK 1 .bed file"),
        (".bed", bytes([0x6C, 0x1B, 0x00]), "in variant order"),
        (".bim", b"1 rs1 0 5\n", "6 fields"),
        (".bim", b"1 rs1 0 5 A G\n1 rs2 0\n", "6 fields"),
        (".fam", b"", "6 fields"),
    ],
)
def test_a_malformed_file_is_refused(tmp_path, suffix, content, message):
    write(tmp_path, np.ones((9, 4))).with_suffix(suffix).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        sf.read_plink(tmp_path / "study.bed")


def test_an_absent_file_is_named(tmp_path):
    Path(write(tmp_path, np.ones((9, 4)))).with_suffix(".fam").unlink()
    with pytest.raises(FileNotFoundError, match=r"study\.fam"):
        sf.read_plink(tmp_path / "study.bed")


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["1", "2", "0", "-9", "NA"], [0, 1, np.nan, np.nan, np.nan]),
        (["1.5", "2", "0", "-9", "-3"], [1.5, 2, 0, np.nan, -3]),
    ],
)
def test_missing_phenotypes(tmp_path, written, read):
    X = sf.read_plink(write(tmp_path, np.ones((5, 2)), pheno=written))
    assert_array_equal(X.phenotype, read)


@pytest.mark.parametrize("code", [0, -9])
def test_a_response_with_the_codes_for_missing_is_refused(tmp_path, code):
    rng = np.random.default_rng(0)
    calls, status = rng.integers(3, size=(60, 5)).astype(float), np.resize([1, 2, 1, 2, code], 60)
    X = sf.read_plink(write(tmp_path, calls, pheno=status))
    with pytest.raises(ValueError, match="codes for a missing phenotype"):
        sf.SparseClassifier().fit(X, status)
    with pytest.raises(ValueError, match="codes for a missing phenotype"):
        sf.SparseRegressor().fit(X, np.c_[rng.random(60), status])
    with pytest.raises(ValueError, match="missing"):
        sf.SparseClassifier().fit(X, X.phenotype)
    known = X.phenotype.notna()
    assert sf.SparseClassifier().fit(X[known], X.phenotype[known]).classes_.tolist() == [0, 1]


def test_variants_without_a_name_of_their_own_are_named_by_place(tmp_path):
    lines = {"sid": [".", "rs1", "rs1", "rs1", "rs2"], "bp_position": [5, 7, 7, 7, 9]}
    path = write(tmp_path, np.ones((3, 5)), **lines, allele_1=list("TACCA"), chromosome=["2"] * 5)
    expected = ["2:5:G:T", "2:7:A:G", "2:7:C:G", "2:7:C:G (2)", "rs2"]
    assert sf.read_plink(path).columns.tolist() == expected


def test_covariates_are_matched_by_id(study, tmp_path):
    X, frame, _ = study
    pd.testing.assert_frame_equal(X.to_frame(), frame, check_names=False)
    path, ages = write(tmp_path, np.ones((3, 2))), pd.DataFrame({"age": [9, 8, 7, 6]})
    by_number = ages.set_axis([1002, 5, 1000, 1001])
    assert sf.read_plink(path, covariates=by_number)["age"].tolist() == [7, 6, 9]
    for given, message in [
        (ages, "lacks 3 of the samples"),
        (ages.set_axis([1000, 1001, 1002, 1002]), "has the id '1002' twice"),
        (by_number.rename(columns={"age": "rs1"}), "a variant's name"),
    ]:
        with pytest.raises(ValueError, match=message):
            sf.read_plink(path, covariates=given)


def test_ids_that_families_reuse_need_the_family_too(tmp_path):
    path = write(tmp_path, np.ones((2, 2)), fid=["a", "b"], iid=["1", "1"])
    ages = pd.DataFrame({"family": ["b", "a"], "id": 1, "age": [9, 8]})
    X = sf.read_plink(path, covariates=ages.set_index(["family", "id"]))
    assert X["age"].tolist() == [8, 9]
    with pytest.raises(ValueError, match="both family and id"):
        sf.read_plink(path, covariates=ages[:1].set_index("id"))


def test_a_response_in_another_order_is_refused(study):
    X, _, y = study
    with pytest.raises(ValueError, match="in another order"):
        sf.SparseRegressor().fit(X, pd.Series(y, map(int, IDS)).sort_values())


def test_missing_calls_take_the_mean_but_missing_covariates_need_leave(study):
    X, frame, y = study
    model, expected = sf.SparseRegressor(tol=1e-8), sf.SparseRegressor(tol=1e-8, missing="impute")
    assert_allclose(model.fit(X, y).predict(X), expected.fit(frame, y).predict(frame), atol=1e-6)
    assert_allclose(model.tuning_["cv_error"], expected.tuning_["cv_error"], rtol=1e-6)
    assert_allclose(expected.predict(X), expected.predict(frame))
    gappy = X[:, :]
    gappy.covariates.iloc[0, 0] = np.nan
    with pytest.raises(ValueError, match=r"'age' has a missing.*missing='impute'"):
        model.fit(gappy, y)


def test_another_file_is_matched_by_variant_and_allele(study, tmp_path):
    X, frame, y = study
    model = sf.SparseRegressor(alpha=0.01).fit(X, y)
    model.save(tmp_path / "model.json")
    swapped, order = np.arange(P) % 3 == 0, np.arange(P)[::-1]
    calls = np.where(swapped, 2 - frame[NAMES], frame[NAMES])[:, order]
    alleles = np.where(swapped, [["g"], ["a"]], [["A"], ["G"]])[:, order]
    lines = {"sid": NAMES[::-1], "allele_1": alleles[0], "allele_2": alleles[1]}
    other = sf.read_plink(write(tmp_path, calls.copy(), **lines), covariates=X.covariates)
    for fitted in model, sf.load(tmp_path / "model.json"):
        assert_allclose(fitted.predict(other[5:]), model.predict(X)[5:])
    with pytest.raises(ValueError, match=r"Missing: \['rs3'\]"):
        model.predict(other[:, other.columns != "rs3"])


def test_an_allele_that_a_file_lacks_matches_and_a_third_does_not(study, tmp_path):
    X, _, y = study
    model = sf.SparseRegressor(alpha=0.01).fit(X[:, ["rs3"]], y)
    only_a = write(tmp_path, np.zeros((2, 1)), sid=["rs3"], allele_1=["0"], allele_2=["A"])
    assert_allclose(model.predict(sf.read_plink(only_a)), model.intercept_ + 2 * model.coef_[0])
    strand = write(tmp_path, np.zeros((2, 1)), sid=["rs3"], allele_1=["T"], allele_2=["C"])
    with pytest.raises(ValueError, match="'rs3' has the alleles T/C in X, but had A/G"):
        model.predict(sf.read_plink(strand))


def test_scikit_learn_can_split_it_and_pickle_can_send_it(study):
    X, frame, y = study
    train, _, expected, _ = train_test_split(X, frame, random_state=0)
    sent = pickle.loads(pickle.dumps(train))
    pd.testing.assert_frame_equal(sent.to_frame(), expected, check_names=False)
    model = sf.SparseRegressor(alpha=0.05, tol=1e-8, missing="impute")
    assert_allclose(*(cross_val_predict(model, own, y, cv=KFold(3)) for own in (X, frame)), 1e-6)
    assert GridSearchCV(model, {"alpha": [5, 0.05]}, cv=3).fit(X, y).best_params_["alpha"] == 0.05


USES = {
    "path": lambda X, y: sf.fit_path(X, y, alphas=[0.2]).coefs[0, :P],
    "classifier": lambda X, y: sf.SparseClassifier(alpha=0.05).fit(X, y > y.mean()).coef_[:P],
    "visa": lambda X, y: sf.VisaRegressor().fit(X, y).coef_[:P],
    "subset": lambda X, y: sf.BestSubsetRegressor(cv=3).fit(X, y).coef_[:P],
    "fusion": lambda X, y: sf.FusionGroupRegressor(cv=3).fit(X, y).coef_[:P],
    "varying": lambda X, y: sf.VaryingCoefficientRegressor(index="age").fit(X, y).get_support(),
    "smooth": lambda X, y: sf.SparseRegressor(smooth=["age"]).fit(X, y).get_support(),
    "grouped": lambda X, y: (
        sf.SparseRegressor(penalty="group_lasso", groups=sf.AdjacentGroups()).fit(X, y).coef_
    ),
    "credible sets": lambda X, y: sf.CredibleSets(covariates=["age"]).fit(X, y).get_support(),
    "stability": lambda X, y: sf.StabilitySelection(sf.SparseRegressor()).fit(X, y).get_support(),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_every_model_and_tool_finds_the_planted_variants(study, use):
    X, _, y = study
    assert use(X, y)[[3, 17]].all()


def test_the_summary_names_the_counted_allele(study):
    X, _, y = study
    assert sf.SparseRegressor(alpha=0.15).fit(X, y).summary().loc["rs3", "allele"] == "A"


def test_reports_name_the_variants(study):
    X, _, y = study
    model = sf.SparseRegressor(alpha=0.15).fit(X, y)
    assert model.effects(X, y).loc["rs17", "upper"] < 0
    selector = sf.CredibleSets(covariates=["age"]).fit(X, y)
    assert selector.transform(X).columns.tolist() == ["rs3", "rs17", "age"]
    table = sf.compare({"lasso": model, "empty": sf.SparseRegressor(alpha=9)}, X, y, cv=3)
    assert table.index[0] == "lasso"
