// This module implements the Your data view, which fits a theory to the user's rating files.

import { readFiles, serverConfig } from "../api.js";
import { renderDropZone } from "../controls.js";
import { getSelectedCustomItem, renderItemMenu } from "../custom_items.js";
import { h, scrollToAfterRender } from "../dom.js";
import { formatInteger } from "../format.js";
import { importExportedFile, isExportedFile } from "../frame/file_import.js";
import { wrapFileHandler } from "../frame/notice.js";
import { renderReadOptions } from "../inputs/read_options.js";
import { renderCard, renderColumns, renderEmptyState, renderHint } from "../layout.js";
import { getRequestKey, renderQueryPane } from "../query.js";
import { UploadedFile, loadState } from "../state.js";
import {
  renderFitCards,
  renderModelCard,
  renderOutlineCard,
  renderStaleFitWarning,
} from "./data/cards.js";
import {
  MODEL_KEYWORDS,
  buildFitRequest,
  createStudy,
  getStudyQueries,
  updateOutlineQuery,
} from "./data/study.js";
import { createTheoryPanel, importQuestionState, migrateQuestionState } from "./data/theory.js";

const EXAMPLE_NAME = "the example";
const EXAMPLE_FILES = [new UploadedFile("exams.csv", serverConfig.ratings)];
const RATING_FILE_PATTERN = /\.(csv|tsv|xls[xmb]?|ods|parquet|jsonl|sav|dta|rds|rdata)$/i;
const NO_THEORY_MESSAGE = "Fit a theory in Your data first.";

// Custom studies are keyed by their file names, so options never carry over to another file. A
// study that was imported from a saved file has a `theory` and no files.
const state = loadState("data", {
  own: {},
  chosen: null,
  example: createStudy(),
  model: Object.keys(MODEL_KEYWORDS)[0],
});

const getStudy = () =>
  state.chosen === EXAMPLE_NAME ? state.example : getSelectedCustomItem(state);
const getFiles = () => (state.chosen === EXAMPLE_NAME ? EXAMPLE_FILES : getStudy()?.files);
const getFitQuery = () => getStudyQueries(getStudy()).fitQuery;
const getTheory = () => getStudy() && (getStudy().theory ?? getFitQuery().value?.theory);

const questionPanel = createTheoryPanel(() => ({
  theory: getTheory(),
  questionState: getStudy().asking,
}));

const handleDrop = wrapFileHandler(async (droppedFiles) => {
  if (droppedFiles.length === 1 && (await isExportedFile(droppedFiles[0])))
    return importExportedFile(droppedFiles[0]);
  const files = await readFiles(droppedFiles);
  const name = files.map((file) => file.name).join(", ");
  // A new file is often a corrected copy of the previous one, so it inherits the custom formula.
  const { formula = null, followsRoles } = getSelectedCustomItem(state) ?? {};
  const study = Object.hasOwn(state.own, name)
    ? state.own[name]
    : { ...createStudy(), formula, followsRoles };
  state.own[name] = Object.assign(study, { files, theory: undefined });
  state.chosen = name;
});

async function runFit() {
  const [study, files, query] = [getStudy(), getFiles(), getFitQuery()];
  // A newly entered read option may change the suggested formula and scale.
  await updateOutlineQuery(study, files).finished;
  query.submit(buildFitRequest(study, files, state.model));
  scrollToAfterRender("#fit");
  await query.finished;
  if (query.value?.theory) study.asking = migrateQuestionState(study.asking, query.value.theory);
  scrollToAfterRender("#fit");
}

function isFitStale() {
  const currentRequest = buildFitRequest(getStudy(), getFiles(), state.model);
  return (
    getFitQuery().value &&
    !getFitQuery().isBusy &&
    getRequestKey(currentRequest) !== getRequestKey(getFitQuery().request)
  );
}

function renderResults() {
  if (!getStudy()) return renderEmptyState("What was understood of your files will appear here.");
  if (getStudy().theory) {
    const { formula, ratings } = getStudy().theory;
    return renderCard(
      "The theory",
      h("p", {}, `It was fitted to ${formatInteger(ratings)} rows.`),
      h("code", {}, formula),
    );
  }
  const placeholder = renderEmptyState(
    `Ratings are not stored. Drop in ${state.chosen} again to carry on.`,
  );
  const renderFit = (result, request) => [
    isFitStale() && renderStaleFitWarning(runFit),
    renderFitCards(result, request, getStudy()),
  ];
  return h(
    "div",
    { class: "stack" },
    renderQueryPane(
      updateOutlineQuery(getStudy(), getFiles()),
      (outline) => renderOutlineCard(outline, getStudy()),
      { placeholder },
    ),
    renderQueryPane(getFitQuery(), renderFit, { id: "fit", onRetry: runFit }),
  );
}

function render() {
  const formatDescription =
    "CSV, Excel, JSON, Parquet, SPSS, Stata or R; or a theory that you saved";
  const hasRatings = getStudy() && !getStudy().theory;
  const builtInOptions = [
    [null, "none"],
    [EXAMPLE_NAME, EXAMPLE_NAME],
  ];
  const inputs = renderCard(
    "Your ratings",
    renderDropZone(
      "Drop rating files, or choose some",
      formatDescription,
      { multiple: true },
      handleDrop,
    ),
    (getStudy() || Object.keys(state.own).length > 0) &&
      renderItemMenu("Study", state, builtInOptions, (name) => (state.chosen = name)),
    getStudy()?.files &&
      renderHint("Files are read when they are dropped. If you change one, drop it again."),
    hasRatings && renderReadOptions(getStudy().reading),
  );
  const results = renderResults();
  return [
    renderColumns(
      [inputs, hasRatings && renderModelCard(getStudy(), getFiles() && runFit)],
      results,
    ),
    getTheory() &&
      getStudy().asking && [
        isFitStale() && renderHint("The theory below is that of the fit that is out of date."),
        questionPanel.render(),
      ],
  ];
}

function getExportRequest() {
  if (!getTheory()) return NO_THEORY_MESSAGE;
  const [body, { request, value }] = [questionPanel.getExportRequest(), getFitQuery()];
  if (!request || typeof body === "string") return body;
  const keywords = { ...request.keywords, means: request.keywords.means ?? value.means_of };
  return { ...body, fit: { files: request.files.map((file) => file.name), keywords } };
}

function importFile(importedFile) {
  state.chosen = importedFile.name;
  state.own[importedFile.name] = {
    ...createStudy(),
    theory: importedFile.theory,
    asking: importQuestionState(importedFile),
  };
  return questionPanel.buildScenario();
}

/** This object defines the Your data view; `frame/router.js` describes its members. */
export const dataView = {
  tabLabel: "Your data",
  title: "Learn a theory from your ratings",
  description:
    "If people have rated how someone would feel in your situations, fit their theory. " +
    "It then answers the same three questions as the built-in ones.",
  state,
  examples: { "Simulated ratings of exam results": EXAMPLE_NAME },
  applyExample: () => (state.chosen = EXAMPLE_NAME),
  models: Object.keys(MODEL_KEYWORDS),
  selectModel(model) {
    state.model = model;
    if (getFiles() && (getFitQuery().request || getFitQuery().isBusy)) return runFit();
  },
  render,
  acceptsFile: (file) => RATING_FILE_PATTERN.test(file.name),
  handleDrop,
  importFile,
  getExportRequest,
  receivePortrait: (portrait) =>
    getTheory() ? questionPanel.receivePortrait(portrait) : NO_THEORY_MESSAGE,
};
