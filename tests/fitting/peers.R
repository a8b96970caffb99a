# Writes data sets from the documentation of lme4 and ordinal, and those packages' own fits.
suppressMessages({library(lmerTest); library(ordinal)})
output_directory <- commandArgs(TRUE)[1]
cases <- read.csv(file.path(output_directory, "cases.csv"))
data(list = c("sleepstudy", "Penicillin", "Pastes", "Dyestuff2", "cake", "Arabidopsis", "InstEval"), package = "lme4")
InstEval <- InstEval[1:1500, ]
cake$temperature <- factor(cake$temperature, ordered = FALSE)
wine$rating <- as.integer(wine$rating)
soup$SURENESS <- as.integer(soup$SURENESS)
precise_control <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))

for (n in seq_len(nrow(cases))) {
  d <- get(cases$data[n])
  write.csv(d, file.path(output_directory, paste0(n, ".data.csv")), row.names = FALSE)
  d <- read.csv(file.path(output_directory, paste0(n, ".data.csv")))
  f <- as.formula(gsub("C(", "factor(", cases$formula[n], fixed = TRUE))
  if (cases$link[n] == "none") {
    m <- suppressMessages(lmer(f, d, control = precise_control))
    table <- coef(summary(m))
    last_p <- tail(anova(m, type = 1)[["Pr(>F)"]], 1)
    results <- list(estimate = table[, 1], se = table[, 2], df = table[, 3], last_p = last_p,
                  variation = as.data.frame(VarCorr(m))$sdcor, fitted = fitted(m))
  } else {
    d[[all.vars(f)[1]]] <- ordered(d[[all.vars(f)[1]]])
    is_mixed <- grepl("|", cases$formula[n], fixed = TRUE)
    m <- if (is_mixed) clmm(f, d, link = cases$link[n], nAGQ = 15) else clm(f, data = d, link = cases$link[n])
    table <- coef(summary(m))
    results <- list(estimate = table[, 1], se = table[, 2], variation = if (is_mixed) m$ST[[1]][1])
  }
  results$log_likelihood <- as.numeric(logLik(m))
  write.csv(stack(lapply(Filter(length, results), unname)), file.path(output_directory, paste0(n, ".fit.csv")))
}
