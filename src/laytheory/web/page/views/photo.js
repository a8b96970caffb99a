// This module implements the Photo view, based on Etesam et al. (2023).

import { getOptionLabel, postForm, readFiles, serverConfig } from "../api.js";
import {
  renderButton,
  renderDropZone,
  renderField,
  renderLazyTextInput,
  renderSelect,
} from "../controls.js";
import { h, scrollToAfterRender } from "../dom.js";
import { importExportedFile, isExportedFile } from "../frame/file_import.js";
import { wrapFileHandler } from "../frame/notice.js";
import { navigateToView, views } from "../frame/router.js";
import { getBoxArea, renderImageWithBoxes } from "../inputs/bounding_boxes.js";
import { Portrait } from "../inputs/portrait.js";
import {
  renderCard,
  renderColumns,
  renderDetails,
  renderEmptyState,
  renderHint,
  renderRow,
} from "../layout.js";
import { Query, renderQueryPane } from "../query.js";
import { renderPersonHeadline, renderPersonScores } from "../results/person.js";
import { renderNotes } from "../results/text.js";
import { loadState } from "../state.js";

const LABEL_SET_OPTIONS = [
  ["emotic", "26 of EMOTIC"],
  ["lottery", "8 of the wheel"],
];
const CAN_DETECT_PEOPLE = !serverConfig.missing["vision-full"];

// `name` is stored and `file` is not. Dropping a file of the same name again retains the box.
const state = loadState("photo", {
  name: null,
  file: null,
  box: "",
  labels: "emotic",
  person: null,
});
let sendErrorMessage = null;

const previewQuery = new Query(({ image }) => postForm("preview", { image }));
const perceptionQuery = new Query(
  async (fields, signal) => (await postForm("perceive", fields, signal))[0],
  {
    isAbortable: true,
    loadingMessage: "Looking… The first time, this fetches about 1 GB of models.",
  },
);

const buildKeywords = () => ({
  box: state.box || undefined,
  whole: (!state.box && !CAN_DETECT_PEOPLE) || undefined,
  labels: state.labels,
  preset: state.model,
});

/** Returns the value of `query` if it is for the current image, and null otherwise. */
const getCurrentImageResult = (query) => (query.request?.image === state.file ? query.value : null);

/** Returns the index of the selected person, or by default of the one with the largest box. */
function getSelectedPersonIndex(people) {
  const areas = people.map((person) => getBoxArea(person.box));
  return people[state.person] ? state.person : areas.indexOf(Math.max(...areas));
}

const readAsDataUrl = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

function renderSendCard({ box, caption }, image) {
  const sendToView = async (viewName, view) => {
    const [data] = await Promise.all([readAsDataUrl(image.file), previewQuery.finished]);
    const { preview } = previewQuery.value ?? {};
    sendErrorMessage = await view.receivePortrait(
      new Portrait(image.name, { data, preview, box, caption }),
    );
    if (sendErrorMessage) return;
    navigateToView(viewName);
    scrollToAfterRender(".portrait");
  };
  const renderSendButton = ([viewName, view]) =>
    view.receivePortrait &&
    renderButton(`Send to ${view.tabLabel}`, () => sendToView(viewName, view), {
      class: "primary",
      disabled: perceptionQuery.isBusy,
    });
  return renderCard(
    "Use this person as a cue",
    renderHint("The picture then counts as evidence, beside what happened to them."),
    renderRow([...views].map(renderSendButton)),
    h("p", { class: "hint", role: "status" }, sendErrorMessage),
  );
}

function renderResults(record, { image }) {
  const person = record.people[getSelectedPersonIndex(record.people)];
  if (person)
    return [
      renderPersonHeadline(person),
      renderNotes(record),
      renderPersonScores(person),
      renderSendCard(person, image),
    ];
  const selectWholeImage = () => (state.box = [0, 0, ...record.size].join(", "));
  return [
    renderEmptyState("Nobody was found. Drag a box round someone to judge them anyway."),
    renderRow(renderButton(getOptionLabel("whole"), selectWholeImage, { class: "primary" })),
  ];
}

function renderImageInputs(preview) {
  const people = getCurrentImageResult(perceptionQuery)?.people ?? [];
  const selectedIndex = getSelectedPersonIndex(people);
  const selectPerson = (index) => (state.person = index);
  const setBox = (corners) => (state.box = corners.join(", "));
  const renderPersonButton = (_, index) =>
    renderButton(`Person ${index + 1}`, () => selectPerson(index), {
      class: "chip",
      "aria-pressed": String(index === selectedIndex),
    });
  return [
    renderImageWithBoxes(
      state.name,
      preview,
      people.map((person) => person.box),
      selectedIndex,
      { onSelect: selectPerson, onDraw: setBox },
    ),
    people.length > 1 && renderRow(people.map(renderPersonButton)),
    renderHint(
      people.length > 1 ? "Click a person, or drag a box round one." : "Drag a box round a person.",
    ),
  ];
}

const renderBoxInputs = () => [
  renderField(
    getOptionLabel("box"),
    renderLazyTextInput(state.box, (box) => (state.box = box), {
      placeholder: "left, top, right, bottom",
    }),
  ),
  state.box &&
    renderButton(
      CAN_DETECT_PEOPLE ? "Find everyone" : getOptionLabel("whole"),
      () => (state.box = ""),
    ),
];

const renderInstallInstructions = (purpose, extra) => [
  h("p", {}, `${purpose} needs the ${extra} extra. Install it, and start the server again.`),
  h("pre", { class: "command" }, serverConfig.missing[extra]),
];

const handleDrop = wrapFileHandler(async ([droppedFile]) => {
  if (await isExportedFile(droppedFile)) return importExportedFile(droppedFile);
  const [file] = await readFiles([droppedFile]);
  if (file.name !== state.name) Object.assign(state, { box: "", person: null });
  Object.assign(state, { file, name: file.name });
});

function render() {
  if (serverConfig.missing.vision) {
    return renderCard(
      "Photographs need one more package",
      renderInstallInstructions("Reading a picture", "vision"),
    );
  }
  previewQuery.update(state.file && { image: state.file });
  perceptionQuery.update(state.file && { image: state.file, ...buildKeywords() });
  const preview = getCurrentImageResult(previewQuery);
  const inputs = renderCard(
    "The picture",
    renderDropZone(
      "Drop a picture, or choose one",
      "It stays on this machine",
      { accept: "image/*" },
      handleDrop,
    ),
    h(
      "div",
      { class: "fields", "aria-busy": String(previewQuery.isBusy) },
      preview && renderImageInputs(preview),
    ),
    state.name && renderBoxInputs(),
    renderField(
      "Emotions",
      renderSelect(LABEL_SET_OPTIONS, state.labels, (labels) => (state.labels = labels)),
    ),
    !CAN_DETECT_PEOPLE &&
      renderDetails(
        "Find people automatically",
        false,
        renderInstallInstructions("This", "vision-full"),
      ),
  );
  const placeholder = renderEmptyState(
    state.name
      ? `Photographs are not stored. Drop in ${state.name} again to carry on.`
      : "Drop in a picture of people. Their captions and scores will appear here.",
  );
  return h(
    "div",
    { class: "roomy" },
    renderColumns(inputs, renderQueryPane(perceptionQuery, renderResults, { placeholder })),
  );
}

function importFile({ picture: imageName, keywords: { box = "", labels = "emotic", preset } }) {
  const file = imageName === state.name ? state.file : null;
  Object.assign(state, { name: imageName, file, box, labels, model: preset, person: null });
}

/** This object defines the Photo view; `frame/router.js` describes its members. */
export const photoView = {
  tabLabel: "Photo",
  title: "What does a picture suggest?",
  description:
    "A model describes each person, and scores the emotions that an observer might read into the scene " +
    "(Etesam et al., 2023). It is often wrong. Never use it to judge people at work or in education.",
  state,
  render,
  acceptsFile: (file) => file.type.startsWith("image/"),
  handleDrop,
  importFile,
  getExportRequest: () =>
    state.file
      ? { perceive: { files: [state.name], keywords: buildKeywords() } }
      : "Drop in a picture of someone first.",
};
