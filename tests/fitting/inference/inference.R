# For each case in cases.json, writes the fit, tests, means and contrasts that lmerTest, glmer, clmm
# and emmeans compute.
suppressMessages({library(lmerTest); library(ordinal); library(emmeans); library(jsonlite)})
output_directory <- commandArgs(TRUE)[1]
emm_options(lmer.df = "satterthwaite", msg.interaction = FALSE)
optimizer_options <- list(rhoend = 1e-9)

fit_model <- function(case, formula, d) {
  is_mixed <- grepl("|", formula, fixed = TRUE)
  formula <- as.formula(formula)
  if (case$family == "gaussian") {
    return(lmer(formula, d, control = lmerControl(optimizer = "bobyqa", optCtrl = optimizer_options)))
  }
  if (case$family == "ordinal") {
    d$joy <- ordered(d$joy)
    return(do.call(clmm, list(formula, d, link = case$link)))
  }
  if (!is_mixed) return(glm(formula, binomial(case$link), d))
  # By default glmer stops its inner search early, which moves its standard errors by about 1%.
  control <- glmerControl(optimizer = "bobyqa", tolPwrss = 1e-12)
  glmer(formula, d, binomial(case$link), control, nAGQ = case$nodes)
}

analyze_case <- function(case) {
  d <- read.csv(file.path(output_directory, paste0(case$data, ".csv")), stringsAsFactors = TRUE)
  options(contrasts = c(paste0("contr.", case$coding), "contr.poly"))
  m <- fit_model(case, case$r, d)
  results <- list(coefficients = coef(summary(m))[, 1:2], log_likelihood = as.numeric(logLik(m)))
  if (case$family == "gaussian") {
    results$tests <- as.matrix(anova(m, type = 3)[, 3:6])
    results$sds <- unlist(lapply(VarCorr(m), attr, "stddev"), use.names = FALSE)
  }
  if (!is.null(case$against)) {
    smaller <- fit_model(case, case$against, d)
    if (case$family == "gaussian") { smaller <- refitML(smaller); larger <- refitML(m) } else larger <- m
    results$ratio <- c(2 * (logLik(larger) - logLik(smaller)), AIC(smaller), AIC(larger))
  }
  if (is.null(case$means)) return(results)
  specs <- as.formula(paste("~", case$means))
  means <- emmeans(m, specs, data = d)
  to_numeric_matrix <- function(x) as.matrix(Filter(is.numeric, as.data.frame(x)))
  results$means <- to_numeric_matrix(confint(means))
  for (method in unlist(case$adjust)) {
    results[[method]] <- to_numeric_matrix(summary(pairs(means), infer = TRUE, adjust = method))
  }
  if (case$family == "ordinal") {
    results$expected <- to_numeric_matrix(confint(emmeans(m, specs, data = d, mode = "mean.class")))
  }
  if (case$family == "binomial") results$expected <- to_numeric_matrix(confint(means, type = "response"))
  if (case$family != "gaussian") {
    grid <- ref_grid(m, data = d)
    results$tests <- t(sapply(unlist(case$factors), function(name) {
      differences <- contrast(emmeans(grid, name), "consec")
      estimate <- predict(differences)
      c(estimate %*% solve(vcov(differences), estimate), length(estimate))
    }))
  }
  results
}

results <- suppressMessages(lapply(read_json(file.path(output_directory, "cases.json")), analyze_case))
write_json(results, file.path(output_directory, "results.json"), digits = NA, auto_unbox = TRUE)
