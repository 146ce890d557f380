# Simulate data.csv, and write what survival, glmnet and grpreg make of it.
# Run in this folder: Rscript make_reference.R
library(survival)
library(glmnet)
library(grpreg)

set.seed(1)
n <- 150
groups <- c(1, 1, 1, 2, 2, 3, 4, 4)
X <- matrix(rnorm(n * 8), n) + 0.4 * matrix(rnorm(n * 4), n)[, groups]
site <- sample(c("east", "north", "west"), n, replace = TRUE)
hazard <- exp(drop(X %*% c(0.7, -0.5, 0, 0.4, 0.3, 0, 0, 0.2)) + (site == "west"))
X <- round(sweep(X, 2, seq(0.5, 3, length.out = 8), "*") + 1, 2)
colnames(X) <- paste0("x", 1:8)
death <- rexp(n, hazard / 8)
dropout <- rexp(n, 1 / 15)
exact <- round(pmin(death, dropout), 5)
time <- ceiling(exact)
data <- data.frame(
  X, site, exact, time,
  event = as.integer(death < dropout),
  start = floor(time * runif(n) * rbinom(n, 1, 0.6)),
  weight = round(runif(n, 0.3, 3), 2),
  offset = round(rnorm(n, sd = 0.3), 2),
  patient = sample(40, n, replace = TRUE)
)
stopifnot(!anyDuplicated(exact))
write <- function(rows, file) write.csv(rows, file, row.names = FALSE, quote = FALSE)
write(data, "data.csv")

response <- function(late) with(data, if (late) Surv(start, time, event) else Surv(time, event))
both <- c(FALSE, TRUE)
by_case <- function(cases, run) {
  do.call(rbind, lapply(seq_len(nrow(cases)), function(i) {
    data.frame(cases[i, ], do.call(run, cases[i, ]), row.names = NULL)
  }))
}

# A weighted case has the offset too. The curves are Breslow's (ctype 1), for the first three rows.
run_coxph <- function(ties, late, stratified, weighted) {
  rows <- transform(data, weight = weight^weighted, offset = offset * weighted)
  rows$y <- response(late)
  formula <- reformulate(c(colnames(X), "offset(offset)", if (stratified) "strata(site)"), "y")
  fit <- coxph(
    formula, rows, weights = weight, cluster = patient, ties = ties, model = TRUE,
    control = coxph.control(eps = 1e-11)
  )
  curves <- sapply(1:3, function(i) {
    curve <- survfit(fit, rows[i, ], ctype = 1, stype = 2, se.fit = FALSE)
    summary(curve, times = c(1, 2.5, 6), extend = TRUE)$surv
  })
  t(signif(c(
    coef(fit), se = sqrt(diag(fit$naive.var)), robust = sqrt(diag(fit$var)), curve = c(curves),
    gain = diff(fit$loglik), concordance = fit$concordance[["concordance"]]
  ), 9))
}
cases <- expand.grid(
  ties = c("efron", "breslow"), late = both, stratified = both, weighted = both,
  stringsAsFactors = FALSE
)
write(by_case(cases, run_coxph), "coxph.csv")

as_rows <- function(alpha, coefs) data.frame(alpha = signif(alpha, 12), signif(t(as.matrix(coefs)), 9))

run_glmnet <- function(late, stratified, weighted) {
  y <- if (stratified) stratifySurv(response(late), data$site) else response(late)
  glmnet.control(epsnr = 1e-14, mxitnr = 1000)
  fit <- glmnet(
    X, y, "cox", weights = data$weight^weighted, offset = data$offset * weighted,
    alpha = if (weighted) 0.5 else 1, lambda = c(0.2, 0.1, 0.03, 0.01), thresh = 1e-20, maxit = 1e7
  )
  as_rows(fit$lambda, coef(fit))
}
write(by_case(expand.grid(late = both, stratified = both, weighted = both), run_glmnet), "glmnet.csv")

# grpreg is given times without ties. Its gamma is ours over the share of events.
run_grpreg <- function(penalty, gamma) {
  grouped <- startsWith(penalty, "group_")
  name <- c(lasso = "grLasso", mcp = "grMCP", scad = "grSCAD")[[sub("group_", "", penalty)]]
  fit <- grpsurv(
    X, Surv(exact, data$event), if (grouped) groups else 1:8, penalty = name, nlambda = 100,
    lambda.min = 0.01, gamma = gamma / mean(data$event), eps = 1e-12, max.iter = 1e7
  )
  kept <- seq(1, 100, by = 9)
  as_rows(fit$lambda[kept], coef(fit)[, kept])
}
cases <- data.frame(penalty = c("lasso", "group_lasso", "mcp", "group_mcp"), gamma = 3)
write(by_case(cases, run_grpreg), "grpreg.csv")

versions <- sapply(c("survival", "glmnet", "grpreg"), function(p) paste(p, packageVersion(p)))
writeLines(c(R.version.string, versions), "versions.txt")
