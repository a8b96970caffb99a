// This module represents a person in a photograph as a cue.

import { renderRemoveButton } from "../controls.js";
import { h } from "../dom.js";
import { Upload } from "../state.js";

/** A portrait has two data URLs: `data` is the file, and `preview` is a browser-compatible copy. */
export class Portrait extends Upload {
  constructor(name, { data, preview, box, caption }) {
    super(name);
    Object.assign(this, { data, preview, box, caption });
  }

  /** Returns the form for API requests, which embeds the image. */
  toJSON() {
    return { data: this.data, box: this.box };
  }

  /** This is the form for scenario files, which refers to the image by its path. */
  get pathReference() {
    return { path: this.name, box: this.box };
  }
}

/** Renders a portrait's thumbnail, name and caption, with a remove button. */
export const renderPortraitChip = (portrait, onRemove) =>
  h(
    "div",
    { class: "portrait" },
    h("img", { src: portrait.preview, alt: "" }),
    h("span", {}, h("strong", {}, portrait.name), " ", portrait.caption),
    renderRemoveButton("the photograph", onRemove),
  );
