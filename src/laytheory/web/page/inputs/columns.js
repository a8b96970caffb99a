// This module renders a rating file's columns, and suggests a formula and a scale from their roles.

import { renderButton, renderSelect } from "../controls.js";
import { h } from "../dom.js";
import { renderTable } from "../tables.js";

const ROLES = [[null, "not used"], "emotion", "predictor", "rater"];

const filterByRole = (columns, role) => columns.filter((column) => column.role === role);

const renderAside = (...children) => h("p", { class: "aside" }, children);

/** Returns `columns` with the user's `roles` overriding the inferred ones. */
export const applyRoles = (columns, roles) =>
  columns.map((column) =>
    Object.hasOwn(roles, column.name) ? { ...column, role: roles[column.name] } : column,
  );

function renderMissingCodePrompt({ name, codes }, study) {
  const markAsMissing = () => {
    const missingEntries = codes.values.map((code) => `${name}:${code}`);
    study.reading.missing = [study.reading.missing, ...missingEntries].filter(Boolean).join("; ");
  };
  const codeList = codes.values.join(" and ");
  return [
    renderAside(
      `${codeList} may mean no answer: the other ratings run from ${codes.range.join(" to ")}.`,
    ),
    renderButton(`Treat ${codeList} as no answer`, markAsMissing, {
      "aria-label": `Treat ${codeList} as no answer in ${name}`,
    }),
  ];
}

function renderColumnSummary(column, study) {
  const { range, values, distinct, blanks, problem, codes, role } = column;
  return [
    values?.join(", ") ?? range?.join(" to ") ?? `${distinct} different values`,
    blanks > 0 && `; ${blanks} blank`,
    problem && renderAside(problem),
    codes && role === "emotion" && renderMissingCodePrompt(column, study),
  ];
}

/** Renders the table of columns, whose controls mutate `study`. */
export function renderColumnTable({ columns, unusable }, study) {
  const renderRoleSelect = ({ name, role }) =>
    renderSelect(ROLES, role, (newRole) => (study.roles[name] = newRole), {
      "aria-label": `Role of ${name}`,
    });
  return renderTable(
    "Columns",
    ["column", "holds", "role"],
    [
      ...applyRoles(columns, study.roles).map((column) => [
        column.name,
        renderColumnSummary(column, study),
        renderRoleSelect(column),
      ]),
      ...unusable.map(({ name, problem }) => [name, renderAside(problem), "cannot be used"]),
    ],
  );
}

/** Returns the formula that the column roles imply, or "" if no column is an emotion. */
export function suggestFormula(columns) {
  const getTerms = (role) => filterByRole(columns, role).map((column) => column.term);
  const rightHandTerms = [
    ...getTerms("predictor"),
    ...getTerms("rater").map((term) => `(1 | ${term})`),
  ];
  return getTerms("emotion").length
    ? `${getTerms("emotion").join(" + ")} ~ ${rightHandTerms.join(" + ") || 1}`
    : "";
}

/** Returns the observed range as "low..high", which may be narrower than the raters' scale. */
export function suggestScale(columns) {
  const bounds = filterByRole(columns, "emotion").flatMap(
    (column) => column.codes?.range ?? column.range ?? [],
  );
  return bounds.length
    ? `${Math.floor(Math.min(...bounds))}..${Math.ceil(Math.max(...bounds))}`
    : "";
}
