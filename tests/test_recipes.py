"""Following a recipe of CONTRIBUTING.md, in a copy of the package, adds the feature."""

import re
import shutil
import textwrap
from pathlib import Path

import pytest
from fastcore.nbio import mk_cell, new_nb, write_nb
from nbdev.export import nb_export

from processes import run_python

ROOT = Path(__file__).parents[1]
USES = {
    "penalty": """
assert sf.penalties.Log(gamma=5).name == "log"
X, y, _ = sf.datasets.make_visa()
assert sf.SparseClassifier(penalty="log", cv=3, alphas=20).fit(X, y > 0).coef_.any()
""",
    "family": """
assert sf.families.Geometric().name == "geometric"
rng = np.random.default_rng(1)
X = rng.normal(size=(400, 6))
y = rng.geometric(1 / (1 + np.exp(1 + X[:, 0]))) - 1
for criterion in "cv_1se", "bic":
    model = sf.SparseRegressor(family="geometric", penalty="mcp", criterion=criterion, cv=3)
    assert model.fit(X, y).get_support(indices=True).tolist() == [0]
assert sf.StabilitySelection(model, n_resamples=10).fit(X, y).get_support()[0]
assert "deviance" in sf.compare({"mcp": model}, X, y, cv=2).attrs["error"]
varying = sf.VaryingCoefficientRegressor(family="geometric", n_basis=4).fit(X, y)
assert varying.structure_.tolist() == ["constant"] + ["zero"] * 4
""",
}


@pytest.mark.parametrize("thing", USES)
def test_one_new_notebook_is_enough(thing, tmp_path):
    guide = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
    recipe = guide.split(f"## Adding a {thing}\n")[1].split("\n## ")[0]
    cells = [textwrap.dedent(cell) for cell in re.findall(r"(?s)```python\n(.*?)\n *```", recipe)]
    notebook = tmp_path / re.search(r"Create `(\S+)`", recipe)[1]
    notebook.parent.mkdir(parents=True)
    write_nb(new_nb([mk_cell(cell) for cell in cells]), notebook)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    # The copy keeps its modules' times, and so finds the compiled kernels still good.
    shutil.copytree(ROOT / "pkg/sparsefold", tmp_path / "pkg/sparsefold")
    nb_export(notebook, tmp_path / "pkg/sparsefold")

    in_the_copy = f"import sparsefold as sf\nassert sf.__file__.startswith({str(tmp_path)!r})\n"
    run_python(in_the_copy + "\n".join(cells), tmp_path / "pkg")
    run_python(in_the_copy + "import numpy as np\n" + USES[thing], tmp_path / "pkg")
