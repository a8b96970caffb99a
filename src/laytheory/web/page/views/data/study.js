// This module creates studies and builds their outline, fit and report requests.
//
// A study has the stored keys `reading` (read options), `roles`, `formula`, `scale`, `means` and
// `asking` (question state). `formula` and `scale` are null until the user enters them.

import { postForm } from "../../api.js";
import { downloadFile } from "../../controls.js";
import { applyRoles, suggestFormula, suggestScale } from "../../inputs/columns.js";
import { parseList, parseReadOptions } from "../../inputs/read_options.js";
import { Query } from "../../query.js";

// Fitted theories have no presets, so the model selector sets the fitting method and family.
export const MODEL_KEYWORDS = {
  "Default (Ong)": {},
  "Bayesian (Arıcı)": { method: "bayes" },
  Ordinal: { family: "ordinal" },
  "Yes or no": { family: "binomial", scale: undefined },
};

/** Creates a study with default options and no files. */
export const createStudy = () => ({
  reading: {},
  roles: {},
  formula: null,
  scale: null,
  means: "",
  asking: null,
});

function fetchFit({ files, keywords }, signal) {
  const hasScale = keywords.scale || keywords.family === "binomial";
  const include = ["csv", "means", ...(hasScale ? ["theory"] : [])];
  return postForm("fit", { file: files, ...keywords, include }, signal);
}

/** Fetches the report on demand, because its figure takes longer than most fits. */
async function downloadReport({ files, keywords, format, fileName }, signal) {
  const result = await postForm(
    "fit",
    { file: files, ...keywords, include: [format, "means"] },
    signal,
  );
  downloadFile(fileName, result[format]);
}

const queriesByStudy = new WeakMap();

/** Returns the queries of `study`, which retain their results while another study is selected. */
export function getStudyQueries(study) {
  if (!queriesByStudy.has(study)) {
    const fetchOutline = (fields, signal) => postForm("outline", fields, signal);
    queriesByStudy.set(study, {
      outlineQuery: new Query(fetchOutline, { isAbortable: true, loadingMessage: "Reading…" }),
      fitQuery: new Query(fetchFit, { isAbortable: true, loadingMessage: "Fitting…" }),
      reportQuery: new Query(downloadReport, {
        isAbortable: true,
        loadingMessage: "Writing the report…",
      }),
    });
  }
  return queriesByStudy.get(study);
}

/** Requests the outline of `files` with the study's read options, and returns the query. */
export const updateOutlineQuery = (study, files) =>
  getStudyQueries(study).outlineQuery.update(
    files && { file: files, ...parseReadOptions(study.reading) },
  );

/** Returns the `formula` and `scale` that the study's column roles imply. */
export function suggestModel(study) {
  const columns = applyRoles(getStudyQueries(study).outlineQuery.value?.columns ?? [], study.roles);
  return { formula: suggestFormula(columns), scale: suggestScale(columns) };
}

/** Builds the fit request for the current inputs, restricted to the outlined sheet. */
export function buildFitRequest(study, files, model) {
  const suggestion = suggestModel(study);
  const usesCustomFormula = study.formula !== null && !study.followsRoles;
  const keywords = {
    formula: (usesCustomFormula ? study.formula : suggestion.formula).replaceAll("\n", " ").trim(),
    scale: (study.scale ?? suggestion.scale).trim() || undefined,
    means: study.means.trim() ? parseList(study.means) : undefined,
    ...MODEL_KEYWORDS[model],
    sheet: getStudyQueries(study).outlineQuery.value?.sheet ?? undefined,
    ...parseReadOptions(study.reading),
  };
  return { files, keywords };
}
