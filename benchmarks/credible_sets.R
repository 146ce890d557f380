# Run susieR on each column of a stored matrix of responses. See credible_sets.py.
# Prints a line a response: CPU seconds, then each set as positions from 0, joined by commas.
suppressMessages(library(susieR))
arguments <- commandArgs(trailingOnly = TRUE)
n_rows <- as.integer(arguments[2])
n_effects <- as.integer(arguments[3])

read_matrix <- function(name) {
  path <- file.path(arguments[1], name)
  matrix(readBin(path, "double", file.size(path) / 8), n_rows)
}
X <- read_matrix("X")
Y <- read_matrix("Y")

fit <- function(y) suppressWarnings(suppressMessages(susie(X, y, L = n_effects, coverage = 0.9)))
invisible(fit(Y[, 1]))  # R compiles functions on their first calls
for (replicate in seq_len(ncol(Y))) {
  spent <- system.time(result <- fit(Y[, replicate]))
  sets <- vapply(result$sets$cs, function(set) paste(set - 1, collapse = ","), "")
  cat(spent[["user.self"]] + spent[["sys.self"]], sets, "\n")
}
