// How to connect other agents: lines to copy into a terminal.

import { el, reconcile, toast } from "./dom.js";

export const showInstructions = (list, items) => reconcile(list, items, instruction);

function instruction({ title, text, lines }) {
  return el("article.thread.content", {}, el("h3.header", {}, title), el("p.hint", {}, text), lines.map(line));
}

function line({ label, command }) {
  const code = el("pre.preformatted", {}, command);
  const button = el("button.button", { ariaLabel: `Copy: ${label}`, onclick: () => copy(code) }, "Copy");
  return el("div.line", {}, el("strong", {}, label), button, code);
}

async function copy(code) {
  try {
    await navigator.clipboard.writeText(code.textContent);
    toast("Copied. Paste it into a terminal.");
  } catch {
    getSelection().selectAllChildren(code);
    toast("The browser would not copy it, so it is selected for you.");
  }
}
