# Simulate counts_data.csv, and write what glmnet and glm.nb fit to it.
# Run in this folder: Rscript make_counts.R
library(glmnet)
library(MASS)
library(statmod)

set.seed(1)
n <- 120
X <- matrix(rnorm(n * 6), n) + 0.4 * rnorm(n)
signal <- drop(X %*% c(0.5, -0.4, 0, 0.25, 0, 0.1))
X <- round(sweep(X, 2, seq(0.5, 3, length.out = 6), "*") + 1, 2)
colnames(X) <- paste0("x", 1:6)
offset <- round(rnorm(n, sd = 0.3), 2)
weight <- sample(1:12, n, replace = TRUE)
responses <- list(
  negative_binomial = rnbinom(n, size = 2, mu = exp(1 + signal + offset)),
  gamma = round(rgamma(n, 3, scale = exp(2 + signal + offset)), 2),
  tweedie = round(rgamma(n, 2 * rpois(n, exp(signal + offset)), scale = 4), 2),
  successes = rbinom(n, weight, plogis(2 * signal + offset))
)
write.csv(data.frame(X, responses, weight, offset), "counts_data.csv", row.names = FALSE, quote = FALSE)

as_rows <- function(coefs, ...) {
  coefs <- signif(t(as.matrix(coefs)), 9)
  colnames(coefs) <- c("intercept", colnames(X))
  data.frame(..., coefs)
}

families <- list(
  negative_binomial = negative.binomial(2),
  gamma = Gamma("log"),
  tweedie = tweedie(var.power = 1.3, link.power = 0)
)
glmnet.control(epsnr = 1e-15, mxitnr = 1000, fdev = 0)

run_glmnet <- function(family, l1_ratio, weighted) {
  shares <- family == "binomial"
  fit <- glmnet(
    X, if (shares) cbind(weight - responses$successes, responses$successes) else responses[[family]],
    if (shares) family else families[[family]],
    weights = if (weighted && !shares) weight else rep(1, n), offset = offset * weighted,
    alpha = l1_ratio, nlambda = 8, lambda.min.ratio = 0.01, thresh = 1e-20, maxit = 1e7
  )
  as_rows(coef(fit), family, l1_ratio, weighted, alpha = signif(fit$lambda, 12))
}

every <- c(names(families), "binomial")
paths <- c(lapply(every, run_glmnet, 1, FALSE), lapply(every, run_glmnet, 0.5, TRUE))
write.csv(do.call(rbind, paths), "counts_paths.csv", row.names = FALSE, quote = FALSE)

# With 20 rows there are too few to spare, so theta is the likeliest only if alpha is 0.
run_glm_nb <- function(n_rows, weighted, has_intercept) {
  rows <- seq_len(n_rows)
  Z <- cbind(1, X)[rows, c(has_intercept, rep(TRUE, 6))]
  known <- offset[rows] * weighted
  fit <- glm.nb(
    responses$negative_binomial[rows] ~ 0 + Z + offset(known),
    weights = weight[rows]^weighted, control = glm.control(1e-13, 200)
  )
  coefs <- c(if (!has_intercept) 0, coef(fit))
  as_rows(coefs, n_rows, weighted, has_intercept, theta = signif(fit$theta, 9))
}

fits <- Map(run_glm_nb, c(n, n, n, 20), c(FALSE, TRUE, FALSE, FALSE), c(TRUE, TRUE, FALSE, TRUE))
write.csv(do.call(rbind, fits), "counts_glm_nb.csv", row.names = FALSE, quote = FALSE)
versions <- sapply(c("glmnet", "MASS", "statmod"), function(name) paste(name, packageVersion(name)))
writeLines(c(R.version.string, versions), "counts_versions.txt")
