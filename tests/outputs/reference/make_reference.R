# Simulate data.csv, and write to paths.csv what glmnet fits to its classes and its responses.
# Run in this folder: Rscript make_reference.R
library(glmnet)

set.seed(2)
n <- 120
X <- matrix(rnorm(n * 8), n) + 0.5 * rnorm(n)
signal <- X[, 1:4] %*% matrix(c(1, -0.5, 0, 0.3, 0, 0.8, 0, -0.4, -0.6, 0, 0.5, 0), 4)
X <- round(sweep(X, 2, seq(0.5, 3, length.out = 8), "*") + 1, 2)
colnames(X) <- paste0("x", 1:8)
class <- max.col(signal - log(-log(matrix(runif(n * 3), n))))
Y <- round(sweep(signal + matrix(rnorm(n * 3), n), 2, c(1, 20, 0.3), "*") + 4, 2)
offset <- round(matrix(rnorm(n * 3, sd = 0.3), n), 2)
colnames(Y) <- paste0("y", 1:3)
colnames(offset) <- paste0("offset", 1:3)
weight <- sample(1:3, n, replace = TRUE)
write.csv(data.frame(X, class, Y, offset, weight), "data.csv", row.names = FALSE, quote = FALSE)

# A group that spans the three outputs has the level alpha * sqrt(3).
run <- function(response, penalty, weighted) {
  grouped <- penalty == "group_lasso"
  shared <- list(
    x = X, weights = if (weighted) weight else rep(1, n), offset = offset * weighted,
    nlambda = 10, lambda.min.ratio = 0.02, thresh = 1e-22, maxit = 1e7
  )
  own <- if (response == "class") {
    list(y = class, family = "multinomial", type.multinomial = if (grouped) "grouped" else "ungrouped")
  } else {
    list(y = Y, family = "mgaussian", standardize.response = TRUE)
  }
  fit <- do.call(glmnet, c(shared, own))
  alpha <- signif(fit$lambda / sqrt(if (grouped) 3 else 1), 12)
  do.call(rbind, lapply(1:3, function(output) {
    coefs <- signif(t(as.matrix(coef(fit)[[output]])), 9)
    colnames(coefs) <- c("intercept", colnames(X))
    data.frame(response, penalty, weighted, output, alpha, coefs)
  }))
}

paths <- lapply(c(FALSE, TRUE), function(weighted) {
  rbind(run("class", "lasso", weighted), run("class", "group_lasso", weighted), run("y", "group_lasso", weighted))
})
write.csv(do.call(rbind, paths), "paths.csv", row.names = FALSE, quote = FALSE)
writeLines(c(R.version.string, paste("glmnet", packageVersion("glmnet"))), "versions.txt")
