// This module is the HTTP client. An error response throws an Error with its message and `line`.

import { UploadedFile } from "./state.js";

/** The server reports its limits, built-in content and missing extras once, at startup. */
export const serverConfig = await (await fetch("offers.json")).json();

/** Returns the label of the control for the option whose Python keyword is `keyword`. */
export const getOptionLabel = (keyword) => serverConfig.options[keyword].label;

// This header makes the server name options by their labels in errors and notes.
const headers = { "Laytheory-Client": "explorer" };

function checkBodySize(size) {
  if (size > serverConfig.largest_body) {
    throw new Error(`This is over the limit of ${serverConfig.largest_body / 2 ** 20} MB.`);
  }
}

async function sendRequest(endpoint, body, signal) {
  const request = { method: "POST", headers, body, signal };
  const response = await fetch(`api/${endpoint}`, request).catch(() => {
    signal?.throwIfAborted();
    throw new Error("The server does not answer. Check that laytheory serve is still running.");
  });
  const result = await response.json();
  if (!response.ok) throw Object.assign(new Error(result.error), { line: result.line });
  return result;
}

/** Posts `content`, an object or the text of a YAML file, and returns the parsed response. */
export async function postJson(endpoint, content, signal) {
  const text = typeof content === "string" ? content : JSON.stringify(content);
  checkBodySize(text.length);
  return sendRequest(endpoint, text, signal);
}

/** Posts `fields` as form data: arrays repeat a field, objects are JSON, and nulls are omitted. */
export async function postForm(endpoint, fields, signal) {
  const form = new FormData();
  let size = 0;
  for (const [field, fieldValue] of Object.entries(fields)) {
    for (const value of [fieldValue ?? []].flat()) {
      if (value instanceof UploadedFile) {
        form.append(field, value.file);
        size += value.file.size;
      } else form.append(field, typeof value === "object" ? JSON.stringify(value) : value);
    }
  }
  checkBodySize(size);
  return sendRequest(endpoint, form, signal);
}

/** Reads dropped or selected files into `UploadedFile` instances. */
export async function readFiles(files) {
  checkBodySize(files.reduce((size, file) => size + file.size, 0));
  const readFile = (file) =>
    UploadedFile.fromFile(file).catch(() => {
      throw new Error(`${file.name} cannot be read. If it is a folder, give the files in it.`);
    });
  return Promise.all(files.map(readFile));
}
