# Build the site with nbdev-docs. Paths are relative to nbs/.
project:
  type: website
  output-dir: _docs

format:
  html:
    html-math-method: mathml
    css: styles.css
    toc: true
    toc-depth: 3

filters: [readme.lua]

website:
  title: sparsefold
  search: true
  bread-crumbs: false
  page-navigation: true
  sidebar:
    style: docked
    collapse-level: 1
    contents:
      - text: Home
        href: index.ipynb
      - section: Start here
        contents:
          - guides/quick_start.ipynb
          - guides/choosing.ipynb
          - guides/conventions.ipynb
          - guides/cluster.ipynb
          - guides/performance.ipynb
          - guides/limits.ipynb
      - section: Worked examples
        contents:
          - guides/fingerprints.ipynb
          - guides/spectra.ipynb
          - guides/doctor_visits.ipynb
          - guides/leukemia.ipynb
          - guides/several_outcomes.ipynb
          - guides/prognosis.ipynb
          - guides/tissues.ipynb
          - guides/genotypes.ipynb
      - section: Families
        contents:
          - families/base.ipynb
          - families/gaussian.ipynb
          - families/binomial.ipynb
          - families/shares.ipynb
          - families/poisson.ipynb
          - families/negative_binomial.ipynb
          - families/gamma.ipynb
          - families/tweedie.ipynb
          - families/outputs.ipynb
          - families/multinomial.ipynb
          - families/multi_gaussian.ipynb
          - families/cox.ipynb
          # Any that is not named above follows them.
          - auto: "families/!(base|gaussian|binomial|shares|poisson|negative_binomial|gamma|tweedie|outputs|multinomial|multi_gaussian|cox).ipynb"
      - section: Penalties
        contents:
          - penalties/lasso.ipynb
          - penalties/mcp.ipynb
          - penalties/scad.ipynb
          - penalties/group_lasso.ipynb
          - penalties/group_mcp.ipynb
          - penalties/group_scad.ipynb
          - penalties/sparse_group_lasso.ipynb
          - penalties/composite_mcp.ipynb
          - penalties/group_exponential.ipynb
          - penalties/oscar.ipynb
          - penalties/horses.ipynb
          # Any that is not named above follows them.
          - auto: "penalties/!(lasso|mcp|scad|group_lasso|group_mcp|group_scad|sparse_group_lasso|composite_mcp|group_exponential|oscar|horses).ipynb"
      - section: Finding groups
        contents:
          - section: Hierarchical groups
            href: grouping/hierarchical.ipynb
            contents:
              - grouping/distances.ipynb
              - grouping/trees.ipynb
          - section: K-modes groups
            href: grouping/kmodes.ipynb
            contents:
              - grouping/levels.ipynb
              - grouping/votes.ipynb
              - grouping/modes.ipynb
              - grouping/neighbours.ipynb
          - section: Bayesian groups
            href: grouping/bayesian.ipynb
            contents:
              - grouping/mixture.ipynb
              - grouping/gibbs.ipynb
          - grouping/correlation.ipynb
          - grouping/adjacent.ipynb
          - section: What groupers share
            href: grouping/base.ipynb
            contents:
              - grouping/columns.ipynb
      - section: Models
        contents:
          - section: Sparse regression and classification
            href: models/glm/estimators.ipynb
            contents:
              - models/glm/fit_path.ipynb
              - models/glm/path.ipynb
              - models/glm/base.ipynb
              - models/glm/response.ipynb
          - section: Smooth terms
            href: models/glm/smooth.ipynb
            contents:
              - models/glm/curves.ipynb
          - models/glm/terms.ipynb
          - section: Survival
            href: models/survival/estimator.ipynb
            contents:
              - models/survival/baseline.ipynb
              - models/survival/calibration.ipynb
              - families/survival/times.ipynb
              - families/survival/risk_sets.ipynb
              - families/survival/likelihood.ipynb
              - families/survival/concordance.ipynb
          - section: VISA and VISA-Net
            href: models/visa/estimator.ipynb
            contents:
              - models/visa/stages.ipynb
              - models/visa/homotopy.ipynb
              - models/visa/active_set.ipynb
              - models/visa/dual.ipynb
              - models/visa/grid.ipynb
              - models/visa/path.ipynb
          - section: Fusion group regression
            href: models/subset/fusion.ipynb
            contents:
              - models/subset/projection.ipynb
              - models/subset/polish.ipynb
              - models/subset/swaps.ipynb
              - models/subset/local_search.ipynb
          - section: Best subset
            href: models/subset/best_subset.ipynb
            contents:
              - models/subset/correlations.ipynb
              - models/subset/working_set.ipynb
              - models/subset/problem.ipynb
              - models/subset/mixed_integer.ipynb
              - models/subset/base.ipynb
          - section: Varying coefficients
            href: models/varying/estimators.ipynb
            contents:
              - models/varying/basis.ipynb
              - models/varying/design.ipynb
              - models/varying/problem.ipynb
              - models/varying/curves.ipynb
              - models/varying/search.ipynb
              - models/varying/results.ipynb
          - section: Several binary outcomes
            href: models/bernoulli/estimator.ipynb
            contents:
              - models/bernoulli/likelihood.ipynb
              - models/bernoulli/loss.ipynb
              - models/bernoulli/outcomes.ipynb
              - models/bernoulli/problem.ipynb
              - models/bernoulli/criteria.ipynb
              - models/bernoulli/results.ipynb
          - models/saving.ipynb
          - section: What models share
            href: models/base.ipynb
            contents:
              - models/record.ipynb
              - models/alphas.ipynb
              - models/look_ahead.ipynb
              - models/outputs.ipynb
              - models/nested.ipynb
              - models/theta.ipynb
              - models/linear.ipynb
              - models/checks.ipynb
      - section: Evidence
        contents:
          - section: Credible sets
            href: evidence/credible/estimator.ipynb
            contents:
              - evidence/credible/candidates.ipynb
              - evidence/credible/screening.ipynb
              - evidence/credible/pilot.ipynb
              - evidence/credible/model.ipynb
              - evidence/credible/dispersion.ipynb
              - evidence/credible/walk.ipynb
              - evidence/credible/sampler.ipynb
              - evidence/credible/tails.ipynb
              - evidence/credible/modes.ipynb
              - evidence/credible/laplace.ipynb
              - evidence/credible/chains.ipynb
              - evidence/credible/sets.ipynb
              - evidence/credible/posterior.ipynb
              - evidence/credible/report.ipynb
          - section: Effects with intervals
            href: models/effects.ipynb
            contents:
              - models/debiasing.ipynb
              - models/contrasts.ipynb
              - models/traits.ipynb
          - section: Stability selection
            href: evidence/stability.ipynb
            contents:
              - evidence/half_samples.ipynb
              - evidence/tally.ipynb
              - evidence/pipelines.ipynb
          - section: Comparing estimators
            href: evidence/comparison.ipynb
            contents:
              - evidence/outer_folds.ipynb
              - evidence/metrics.ipynb
              - evidence/wrappers.ipynb
      - section: Explorers
        contents:
          - section: Exploring a model
            href: widgets/explorer.ipynb
            contents:
              - widgets/controls.ipynb
              - widgets/exploration.ipynb
              - widgets/panel.ipynb
              - widgets/credible_sets.ipynb
          - widgets/penalty_explorer.ipynb
          - widgets/plots.ipynb
      - section: Data and the command line
        contents:
          - datasets/real.ipynb
          - datasets/simulated.ipynb
          - demo.ipynb
          - cli.ipynb
      - section: Studies
        contents:
          - guides/papers.ipynb
          - studies/binary_covariates.ipynb
          - studies/visa.ipynb
          - studies/fusion.ipynb
          - studies/varying_coefficients.ipynb
          - studies/bernoulli.ipynb
          - studies/selectors.ipynb
          - studies/planted.ipynb
          - section: Running a study
            href: studies/runner.ipynb
            contents:
              - studies/store.ipynb
              - studies/identity.ipynb
      - reference.ipynb
      - section: How it works
        contents:
          - architecture.ipynb
          - section: Tuning
            contents:
              - tuning/search.ipynb
              - tuning/candidates.ipynb
              - tuning/folds.ipynb
              - tuning/held_out.ipynb
              - tuning/criteria.ipynb
              - tuning/sandwich.ipynb
          - section: Inputs
            contents:
              - inputs/data.ipynb
              - inputs/tables.ipynb
              - inputs/misreads.ipynb
              - inputs/layout.ipynb
              - inputs/encoding.ipynb
              - inputs/storage.ipynb
              - inputs/genotypes.ipynb
              - inputs/plink.ipynb
              - inputs/rows.ipynb
              - inputs/weights.ipynb
              - inputs/family.ipynb
              - inputs/groups.ipynb
          - section: "Engine: the path"
            contents:
              - engine/path/solver.ipynb
              - engine/path/loss.ipynb
              - engine/path/objective.ipynb
              - engine/path/working_set.ipynb
              - engine/path/forms.ipynb
              - engine/path/batches.ipynb
              - engine/path/fitters.ipynb
              - engine/path/local_model.ipynb
              - engine/path/proximal_newton.ipynb
              - engine/path/compiled_newton.ipynb
              - engine/path/joint_steps.ipynb
              - engine/path/refit.ipynb
          - section: "Engine: the inner solver"
            contents:
              - engine/inner/solver.ipynb
              - engine/inner/penalty.ipynb
              - engine/inner/blocks.ipynb
              - engine/inner/quadratic.ipynb
              - engine/inner/packed_groups.ipynb
              - engine/inner/outputs.ipynb
              - engine/inner/workspace.ipynb
              - engine/inner/sweeps.ipynb
              - engine/inner/support.ipynb
              - engine/inner/newton.ipynb
              - engine/inner/descent.ipynb
              - engine/inner/ranks.ipynb
              - engine/inner/clusters.ipynb
              - engine/inner/rank_descent.ipynb
              - engine/inner/rank_working_set.ipynb
          - section: "Engine: designs"
            contents:
              - engine/designs/base.ipynb
              - engine/designs/sources.ipynb
              - engine/designs/dense.ipynb
              - engine/designs/sparse.ipynb
              - engine/designs/packed.ipynb
              - engine/designs/calls.ipynb
              - engine/designs/coded.ipynb
              - engine/designs/mixed.ipynb
              - engine/designs/gaps.ipynb
              - engine/designs/composed.ipynb
              - engine/designs/derived.ipynb
              - engine/designs/basis.ipynb
              - engine/designs/columns.ipynb
              - engine/designs/twins.ipynb
              - engine/designs/sketch.ipynb
          - section: "Engine: linear algebra"
            contents:
              - engine/linalg/vectors.ipynb
              - engine/linalg/products.ipynb
              - engine/linalg/moments.ipynb
              - engine/linalg/cholesky.ipynb
              - engine/linalg/isotonic.ipynb
              - engine/linalg/bits.ipynb
              - engine/linalg/counts.ipynb
              - engine/linalg/calls.ipynb
              - engine/linalg/levels.ipynb
              - engine/linalg/combinations.ipynb
          - section: "Engine: compiling"
            contents:
              - engine/compiled/jit.ipynb
              - engine/compiled/caching.ipynb
              - engine/compiled/lean.ipynb
              - engine/compiled/indexing.ipynb
              - engine/compiled/lanes.ipynb
              - engine/compiled/bundles.ipynb
              - engine/compiled/callbacks.ipynb
              - engine/compiled/tape.ipynb
          - section: Support
            contents:
              - support/arrays.ipynb
              - support/options.ipynb
              - support/fast_paths.ipynb
              - support/parallel.ipynb
              - support/interrupts.ipynb
              - support/drawing.ipynb
              - support/text.ipynb
              - support/files.ipynb
              - support/as_json.ipynb
