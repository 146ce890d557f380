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
          # Any penalty that is not named above follows them.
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
              - grouping/modes.ipynb
          - section: Bayesian groups
            href: grouping/bayesian.ipynb
            contents:
              - grouping/gibbs.ipynb
          - grouping/correlation.ipynb
          - section: What groupers share
            href: grouping/base.ipynb
            contents:
              - grouping/columns.ipynb
      - section: Models
        contents:
          - section: Sparse regression and classification
            href: models/glm.ipynb
            contents:
              - models/fit_path.ipynb
          - section: VISA and VISA-Net
            href: models/visa.ipynb
            contents:
              - models/visa_stages.ipynb
              - models/visa_homotopy.ipynb
              - models/visa_dual.ipynb
              - models/visa_path.ipynb
          - section: Fusion group regression
            href: models/fusion.ipynb
            contents:
              - models/fusion_projection.ipynb
              - models/fusion_polish.ipynb
              - models/swaps.ipynb
              - models/fusion_search.ipynb
          - section: Best subset
            href: models/best_subset.ipynb
            contents:
              - models/subset_problem.ipynb
              - models/mixed_integer.ipynb
              - models/subset_model.ipynb
          - section: Varying coefficients
            href: models/varying.ipynb
            contents:
              - models/varying_basis.ipynb
              - models/varying_penalty.ipynb
              - models/varying_design.ipynb
              - models/varying_refit.ipynb
              - models/varying_problem.ipynb
              - models/varying_curves.ipynb
              - models/varying_search.ipynb
              - models/varying_results.ipynb
          - section: Several binary outcomes
            href: models/bernoulli.ipynb
            contents:
              - models/bernoulli_likelihood.ipynb
              - models/bernoulli_outcomes.ipynb
              - models/bernoulli_problem.ipynb
              - models/bernoulli_path.ipynb
              - models/bernoulli_criteria.ipynb
              - models/bernoulli_search.ipynb
      - section: Tools
        contents:
          - section: Stability selection
            href: tools/stability.ipynb
            contents:
              - tools/half_samples.ipynb
          - section: Comparing estimators
            href: tools/comparison.ipynb
            contents:
              - tools/wrappers.ipynb
          - section: Exploring a model
            href: tools/explorer.ipynb
            contents:
              - tools/controls.ipynb
              - tools/exploration.ipynb
              - tools/panel.ipynb
          - tools/penalty_explorer.ipynb
          - tools/plots.ipynb
          - tools/datasets.ipynb
          - tools/simulations.ipynb
          - tools/demo.ipynb
          - tools/cli.ipynb
      - section: Studies
        contents:
          - guides/papers.ipynb
          - studies/binary_covariates.ipynb
          - studies/visa.ipynb
          - studies/fusion.ipynb
          - studies/varying_coefficients.ipynb
          - studies/bernoulli.ipynb
          - section: Running a study
            href: studies/runner.ipynb
            contents:
              - studies/store.ipynb
              - studies/identity.ipynb
      - reference.ipynb
      - section: The engine
        contents:
          - section: Input
            contents:
              - core/data.ipynb
              - core/encoding.ipynb
              - core/groups.ipynb
              - core/twins.ipynb
              - core/options.ipynb
          - section: The objective
            contents:
              - core/families.ipynb
              - core/penalty.ipynb
              - core/callbacks.ipynb
              - core/bundles.ipynb
              - core/objective.ipynb
              - core/basis.ipynb
          - section: The solver
            contents:
              - core/solver.ipynb
              - core/working_set.ipynb
              - core/fitters.ipynb
              - core/quadratic.ipynb
              - core/sweeps.ipynb
              - core/descent.ipynb
              - core/newton.ipynb
              - core/cholesky.ipynb
          - section: Penalties on ranks
            contents:
              - core/ranks.ipynb
              - core/isotonic.ipynb
              - core/rank_descent.ipynb
              - core/clusters.ipynb
          - section: Arithmetic
            contents:
              - core/moments.ipynb
              - core/designs.ipynb
              - core/bits.ipynb
              - core/counts.ipynb
              - core/packed_groups.ipynb
              - core/products.ipynb
              - core/sketch.ipynb
              - core/vectors.ipynb
              - core/lanes.ipynb
              - core/jit.ipynb
              - core/indexing.ipynb
          - section: Tuning and results
            contents:
              - core/tuning.ipynb
              - core/folds.ipynb
              - core/parallel.ipynb
              - core/estimator.ipynb
              - core/path.ipynb
              - core/drawing.ipynb
              - core/text.ipynb
          - section: This site
            contents:
              - tools/docs.ipynb
              - tools/reference.ipynb
              - tools/site.ipynb
