# Tune one model with an R peer at its defaults, once for each line of standard input.
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]; solver <- arguments[2]; family <- arguments[3]; penalty <- arguments[4]
read <- function(name) {
  path <- file.path(folder, name)
  readBin(path, "double", file.size(path) / 8)
}
y <- read("y"); groups <- read("groups") + 1; folds <- read("folds") + 1
if (family == "cox") y <- survival::Surv(head(y, length(folds)), tail(y, length(folds)))
if (file.exists(file.path(folder, "X"))) {
  X <- matrix(read("X"), length(folds))
} else if (file.exists(path <- file.path(folder, "X.int8"))) {
  X <- matrix(as.double(readBin(path, "integer", file.size(path), size = 1)), length(folds))
} else {
  entries <- matrix(read("X.entries"), ncol = 3)
  X <- Matrix::sparseMatrix(entries[, 1] + 1, entries[, 2] + 1, x = entries[, 3],
                            dims = c(length(folds), length(groups)))
}
names <- c(group_lasso = "grLasso", group_mcp = "grMCP", group_scad = "grSCAD",
           composite_mcp = "cMCP", group_exponential = "gel")
for (package in c("glmnet", "grpreg", "stabs")) loadNamespace(package)

# Each gives the least cross-validated error, then the intercept and coefficients of each output.
tune <- switch(solver,
  "cv.glmnet" = function() {
    fit <- glmnet::cv.glmnet(X, y, family = family, foldid = folds)
    by_output <- lapply(c(coef(fit, s = "lambda.min")), as.vector)
    c(min(fit$cvm), if (family == "cox") 0, unlist(by_output))
  },
  "cv.grpreg" = function() {
    fit <- grpreg::cv.grpreg(X, y, groups, penalty = names[[penalty]], fold = folds, warn = FALSE)
    c(min(fit$cve), coef(fit))
  },
  "stabs" = function() {  # 50 pairs of halves, and the same error bound as ours
    stabs::stabsel(X, y, fitfun = stabs::glmnet.lasso, cutoff = 0.75, PFER = 1, papply = lapply)
    NaN
  })

input <- file("stdin", "r")
cat("ready\n")
while (length(readLines(input, 1))) {
  time <- system.time(result <- tune())
  writeBin(as.vector(result), file.path(folder, "result"))
  cat(time[["user.self"]] + time[["sys.self"]], "\n")
}
