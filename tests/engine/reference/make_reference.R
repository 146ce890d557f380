# Simulate data.csv, and write to paths.csv what grpreg and glmnet fit to it.
# Run in this folder: Rscript make_reference.R
library(grpreg)
library(glmnet)

set.seed(1)
n <- 150
groups <- c(1, 1, 1, 2, 2, 3, 4, 4, 4, 4)
X <- matrix(rnorm(n * 10), n) + 0.4 * matrix(rnorm(n * 4), n)[, groups]
signal <- drop(X %*% c(0.9, -0.6, 0, 0.4, 0.3, 0, 0, 0, 0.2, 0))
X <- round(sweep(X, 2, seq(0.5, 3, length.out = 10), "*") + 1, 2)
colnames(X) <- paste0("x", 1:10)
responses <- list(
  gaussian = round(5 + 3 * (signal + rnorm(n)), 2),
  binomial = rbinom(n, 1, plogis(0.7 * signal)),
  poisson = rpois(n, exp(0.5 + 0.4 * signal))
)
weight <- sample(1:3, n, replace = TRUE)
offset <- round(rnorm(n, sd = 0.3), 2)
write.csv(data.frame(X, responses, weight, offset), "data.csv", row.names = FALSE, quote = FALSE)

spread <- function(y, w = rep(1, n)) sqrt(weighted.mean((y - weighted.mean(y, w))^2, w))

as_rows <- function(peer, penalty, family, l1_ratio, weighted, unit, alpha, coefs) {
  coefs <- signif(t(as.matrix(coefs)), 9)
  colnames(coefs) <- c("intercept", colnames(X))
  data.frame(peer, penalty, family, l1_ratio, weighted, unit, alpha = signif(alpha, 12), coefs)
}

grpreg_names <- c(
  lasso = "grLasso", mcp = "grMCP", scad = "grSCAD", group_lasso = "grLasso", group_mcp = "grMCP",
  group_scad = "grSCAD", composite_mcp = "cMCP", group_exponential = "gel"
)

# grpreg's composite MCP depends on the units of y. Ours is its fit to y / s, multiplied back.
run_grpreg <- function(penalty, family) {
  y <- responses[[family]]
  s <- if (family == "gaussian") spread(y) else 1
  fit <- grpreg(
    X, y / s, if (penalty %in% c("lasso", "mcp", "scad")) 1:10 else groups,
    penalty = grpreg_names[[penalty]], family = family, nlambda = 100, lambda.min = 0.01,
    gamma = switch(penalty, scad = 3.7, group_scad = 4, 3), eps = 1e-12, max.iter = 1e7
  )
  kept <- seq(1, 100, by = 9)
  as_rows("grpreg", penalty, family, 1, FALSE, 1, s * fit$lambda[kept], s * coef(fit)[, kept])
}

# glmnet rescales its ridge term, so elastic nets are compared on y / unit, of unit variance.
run_glmnet <- function(family, l1_ratio, weighted) {
  y <- responses[[family]]
  w <- if (weighted) weight else rep(1, n)
  known <- offset * weighted
  s <- if (family == "gaussian" && l1_ratio < 1) spread(y - known, w) else 1
  fit <- glmnet(
    X, y / s, family, weights = w, offset = known / s, alpha = l1_ratio, nlambda = 12,
    lambda.min.ratio = 0.01, thresh = 1e-20, maxit = 1e7
  )
  as_rows("glmnet", "lasso", family, l1_ratio, weighted, signif(s, 12), fit$lambda, coef(fit))
}

# For the other pairs of penalty and family, grpreg minimizes no fixed objective.
paths <- c(
  lapply(names(grpreg_names), run_grpreg, "gaussian"),
  lapply(names(grpreg_names)[1:6], run_grpreg, "binomial"),
  lapply(c("lasso", "group_lasso"), run_grpreg, "poisson"),
  lapply(names(responses), run_glmnet, 1, FALSE),
  lapply(names(responses), run_glmnet, 0.5, TRUE)
)
write.csv(do.call(rbind, paths), "paths.csv", row.names = FALSE, quote = FALSE)
writeLines(
  c(R.version.string, paste("grpreg", packageVersion("grpreg")), paste("glmnet", packageVersion("glmnet"))),
  "versions.txt"
)
