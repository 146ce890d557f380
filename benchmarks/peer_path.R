# Fit one path with an R peer, once for each tolerance that arrives on standard input.
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]; solver <- arguments[2]; family <- arguments[3]; penalty <- arguments[4]
read <- function(name) {
  path <- file.path(folder, name)
  readBin(path, "double", file.size(path) / 8)
}
groups <- read("groups") + 1; alphas <- read("alphas")
X <- matrix(read("X"), ncol = length(groups))
y <- drop(matrix(read("y"), nrow(X)))
if (solver == "glmnet sparse") X <- as(Matrix::Matrix(X, sparse = TRUE), "generalMatrix")
if (family == "gaussian" && is.matrix(y)) family <- "mgaussian"
if (family == "mgaussian") alphas <- alphas * sqrt(ncol(y))
if (family == "multinomial") alphas <- alphas * sqrt(max(y) + 1)
if (family == "cox") y <- survival::Surv(y[, 1], y[, 2])
glmnet_family <- switch(family, gamma = Gamma(link = "log"),
                        negative_binomial = MASS::negative.binomial(2), family)
names <- c(group_lasso = "grLasso", group_mcp = "grMCP", group_scad = "grSCAD",
           composite_mcp = "cMCP", group_exponential = "gel")
for (package in c("glmnet", "grpreg")) loadNamespace(package)

fit <- function(tol) switch(solver,
  "grpreg" = grpreg::grpreg(X, y, groups, penalty = names[[penalty]], family = family,
                            lambda = alphas, eps = tol, max.iter = 1e7, warn = FALSE),
  "grpsurv" = grpreg::grpsurv(X, y, groups, penalty = names[[penalty]], lambda = alphas,
                              eps = tol, max.iter = 1e7, warn = FALSE),
  {
    glmnet::glmnet.control(fdev = 0, devmax = 1, epsnr = min(tol, 1e-6))
    glmnet::glmnet(X, y, family = glmnet_family, lambda = alphas, thresh = tol, maxit = 1e7,
                   type.gaussian = if (solver == "glmnet covariance") "covariance" else "naive",
                   type.multinomial = "grouped")
  })

# A column for each alpha: each output's intercept and coefficients in turn.
stacked <- function(coefs) {
  if (is.list(coefs)) return(do.call(rbind, lapply(coefs, as.matrix)))
  if (family == "cox") rbind(0, as.matrix(coefs)) else as.matrix(coefs)
}

input <- file("stdin", "r")
cat("ready\n")
while (length(line <- readLines(input, 1))) {
  time <- system.time(result <- fit(as.numeric(line)))
  writeBin(as.vector(stacked(coef(result))), file.path(folder, "result"))
  cat(time[["user.self"]] + time[["sys.self"]], "\n")
}
