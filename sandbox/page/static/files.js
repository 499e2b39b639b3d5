// Files: choosing some for a message, and showing those that one has.

import { el, toast } from "./dom.js";

const MOST_FILES = 10;
const MOST_BYTES = 5_000_000; // of one message. In base64, that still fits in a request.

/** A paperclip, and the list of what has been chosen with it. */
export function filePicker() {
  let chosen = [];
  const list = el("div.chosen");
  const input = el("input", { type: "file", multiple: true, hidden: true });
  const button = el("button.button.attach", { type: "button", ariaLabel: "Attach files", title: "Attach files" }, "📎");
  const set = (files) => {
    chosen = files;
    const chip = (file) => {
      const onclick = () => set(chosen.filter((other) => other !== file));
      return el("button.chip", { type: "button", ariaLabel: `Remove ${file.name}`, onclick }, `${file.name} ✕`);
    };
    list.replaceChildren(...files.map(chip));
  };
  button.onclick = () => input.click();
  input.onchange = () => {
    const files = [...chosen, ...input.files];
    input.value = "";
    if (files.length <= MOST_FILES && files.reduce((sum, { size }) => sum + size, 0) <= MOST_BYTES) set(files);
    else toast(`A message here takes ${MOST_FILES} files, and ${MOST_BYTES / 1e6} MB in all.`);
  };
  return { elements: [list, input, button], get: () => chosen, set };
}

export function encoded(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, base64: reader.result.split(";base64,")[1] ?? "" });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

export function drawFile({ name, url, is_picture }) {
  if (!url) return el("p.file", {}, "This file was deleted.");
  return el("a.file", { href: url, target: "_blank" }, is_picture && el("img", { src: url, alt: "" }), name);
}
