// This module edits and parses the options for reading a rating file.
//
// The options are stored as raw text under the keyword names of `laytheory.fit`.

import { getOptionLabel, readFiles, serverConfig } from "../api.js";
import { renderButton, renderDropZone, renderField, renderLazyTextInput } from "../controls.js";
import { wrapFileHandler } from "../frame/notice.js";
import { renderDetails, renderHint } from "../layout.js";

/** Splits `text` at semicolons into trimmed, nonempty items. */
export const parseList = (text) =>
  text
    .split(";")
    .map((part) => part.trim())
    .filter(Boolean);

const createMappingParser = (parseValue) => (text) =>
  Object.fromEntries(
    parseList(text).map((pair) => {
      const [, key = pair, value = ""] = pair.match(/^(.*?)\s*=\s*([^=]*)$/) ?? [];
      return [key, parseValue(value)];
    }),
  );

/** Parses a number. Other text is returned unchanged, so that the server reports the error. */
const parseNumber = (text) => (text && Number.isFinite(Number(text)) ? Number(text) : text);

// Each option is [keyword, example, parser].
const READ_OPTIONS = [
  ["where", "Finished == 1", parseList],
  ["missing", "happy:99; don't know", parseList],
  ["labels", "Not at all=1; Very=5", createMappingParser(parseNumber)],
  ["rename", "q1=happy; q2=sad", createMappingParser(String)],
  ["wide", "{name}.{trial}", String],
  ["trials", "all", String],
  ["verbatim", "chord", parseList],
  ["summary_rows", "1", parseNumber],
  ["encoding", "cp1251", String],
  ["decimal", "price:,", parseList],
  ["sheet", "Sheet1", String],
  ["fill", "group:record_id", parseList],
  ["quoting", "none", String],
];
const JOIN_KEY_OPTION = ["on", "rater=Participant id", parseList];

const getActiveOptions = (readOptions) =>
  [...READ_OPTIONS, ...(readOptions.join ? [JOIN_KEY_OPTION] : [])].filter(
    ([key]) => readOptions[key],
  );

/** Converts the options that are set to keyword arguments of `laytheory.fit`. */
export function parseReadOptions(readOptions) {
  const entries = getActiveOptions(readOptions).map(([keyword, , parseValue]) => [
    keyword,
    parseValue(readOptions[keyword]),
  ]);
  return { ...Object.fromEntries(entries), join: readOptions.join };
}

function renderOptionInput(readOptions, [keyword, example]) {
  const { flag } = serverConfig.options[keyword];
  const attributes = { placeholder: `e.g. ${example}`, title: `On the command line: ${flag}` };
  const onChange = (text) => (readOptions[keyword] = text);
  return renderField(
    getOptionLabel(keyword),
    renderLazyTextInput(readOptions[keyword] ?? "", onChange, attributes),
  );
}

/** Renders the join inputs, which a button reveals because few studies need them. */
function renderJoinInputs(readOptions) {
  if (readOptions.join) {
    const removeJoin = () => Object.assign(readOptions, { join: undefined, isJoining: false });
    const fileNames = readOptions.join.map((file) => file.name).join(", ");
    return [
      renderOptionInput(readOptions, JOIN_KEY_OPTION),
      renderButton(`Stop joining ${fileNames}`, removeJoin),
    ];
  }
  if (!readOptions.isJoining)
    return renderButton(getOptionLabel("join"), () => (readOptions.isJoining = true));
  const onFiles = wrapFileHandler(async (files) => (readOptions.join = await readFiles(files)));
  const description = "With a row for each participant or item";
  return renderDropZone("Drop the table to join", description, { multiple: true }, onFiles);
}

/** Renders the collapsible options, and an always visible summary of those that are set. */
export function renderReadOptions(readOptions) {
  const activeDescriptions = getActiveOptions(readOptions).map(
    ([keyword]) => `${getOptionLabel(keyword)}: ${readOptions[keyword]}`,
  );
  return [
    renderDetails(
      "Reading options",
      false,
      renderHint("Most files need none. Part several values with semicolons."),
      READ_OPTIONS.map((option) => renderOptionInput(readOptions, option)),
      renderJoinInputs(readOptions),
    ),
    renderHint(
      activeDescriptions.length ? `In use. ${activeDescriptions.join(". ")}` : "None is in use.",
    ),
  ];
}
