// This module renders the outline, model and fit cards of the Your data view.

import { getOptionLabel } from "../../api.js";
import {
  downloadFile,
  renderButton,
  renderField,
  renderSelect,
  renderTextInput,
  renderTextarea,
} from "../../controls.js";
import { h } from "../../dom.js";
import { renderColumnTable } from "../../inputs/columns.js";
import { renderCard, renderFieldGroup, renderHint, renderRow } from "../../layout.js";
import { renderQueryPane } from "../../query.js";
import {
  renderCoefficients,
  renderFitSummary,
  renderMeans,
  renderTests,
} from "../../results/fit.js";
import { renderMessageList, renderNotes } from "../../results/text.js";
import { getStudyQueries, suggestModel } from "./study.js";

/** Renders how the files were parsed, with the sheet selector and the table of columns. */
export function renderOutlineCard(outline, study) {
  const { understood: messages, sheet, sheets } = outline;
  const sheetSelect = renderSelect(sheets, sheet, (sheetName) => (study.reading.sheet = sheetName));
  return renderCard(
    "What was understood",
    renderMessageList(messages),
    sheets.length > 1 && renderField("Sheet to fit", sheetSelect),
    renderColumnTable(outline, study),
  );
}

/** Renders the formula field, and a switch between the custom and suggested formulas. */
function renderFormulaInputs(study, suggestion) {
  const usesCustomFormula = study.formula !== null && !study.followsRoles;
  const updateFormula = (formula) => Object.assign(study, { formula, followsRoles: false });
  const textareaAttributes = {
    placeholder: "happy + sad ~ win + (1 | rater)",
    required: true,
    rows: 3,
  };
  const alternativeFormula = usesCustomFormula ? suggestion : study.formula;
  const toggleFormula = () => void (study.followsRoles = usesCustomFormula);
  return {
    field: renderField(
      "Formula",
      renderTextarea(
        usesCustomFormula ? study.formula : suggestion,
        updateFormula,
        textareaAttributes,
      ),
    ),
    alternative:
      alternativeFormula &&
      study.formula !== suggestion &&
      renderFieldGroup(
        renderHint(
          usesCustomFormula ? "The roles suggest: " : "You typed: ",
          h("code", {}, alternativeFormula),
        ),
        renderButton(usesCustomFormula ? "Use the suggestion" : "Use your own", toggleFormula),
      ),
  };
}

/** Renders the model form. Its Fit button is disabled if `onFit` is falsy. */
export function renderModelCard(study, onFit) {
  const suggestion = suggestModel(study);
  const formulaInputs = renderFormulaInputs(study, suggestion.formula);
  const onsubmit = (event) => {
    event.preventDefault();
    return onFit();
  };
  const scaleInput = renderTextInput(
    study.scale ?? suggestion.scale,
    (text) => (study.scale = text),
    {
      placeholder: "1..9",
      class: "code",
    },
  );
  return renderCard(
    "The model",
    h(
      "form",
      { class: "fields", onsubmit },
      formulaInputs.field,
      renderField(getOptionLabel("scale"), scaleInput),
      renderHint(
        "The columns' roles suggest both. Correct the scale if your raters were offered a wider one.",
      ),
      renderField(
        getOptionLabel("means"),
        renderTextInput(study.means, (text) => (study.means = text), {
          placeholder: "each factor; or a, b; or a | b",
          class: "code",
        }),
      ),
      h("button", { class: "primary", disabled: !onFit }, "Fit"),
    ),
    formulaInputs.alternative,
  );
}

/** Renders a warning that the inputs have changed since the fit, with a button to refit. */
export const renderStaleFitWarning = (onFit) =>
  h(
    "div",
    { class: "card notes stale", role: "status" },
    h("p", {}, "This fit is out of date: the files, the options or the model have changed since."),
    renderButton("Fit again", onFit, { class: "primary" }),
  );

/** Renders a fit's notes, summary, download buttons, coefficients, tests and means. */
export function renderFitCards(result, request, study) {
  const { reportQuery } = getStudyQueries(study);
  const createReportHandler = (format, fileName) => () =>
    reportQuery.submit({ ...request, format, fileName });
  const downloadTheory = () => downloadFile("theory.json", JSON.stringify(result.theory));
  return [
    renderNotes(result),
    renderCard(
      "The fit",
      renderFitSummary(result),
      h("code", {}, request.keywords.formula),
      renderMessageList(result.understood),
      renderRow(
        result.theory && renderButton("Download the theory", downloadTheory, { class: "primary" }),
        renderButton("Download the coefficients", () =>
          downloadFile("coefficients.csv", result.csv),
        ),
        renderButton("Download the report", createReportHandler("html", "report.html")),
        renderButton("The report as Markdown", createReportHandler("markdown", "report.md")),
      ),
      (reportQuery.isBusy || reportQuery.error) && renderQueryPane(reportQuery, () => null),
      !result.theory &&
        renderHint("Give the rating scale to get a theory that you can save and ask."),
      renderCoefficients(result),
    ),
    renderTests(result),
    renderMeans(result),
  ];
}
