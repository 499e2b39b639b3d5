// The mail and the pages that the app has sent, whoever they were for.

import { el, reconcile } from "./dom.js";
import { place } from "./server.js";

export function showOutside(list, items) {
  const count = list.children.length;
  const elements = reconcile(list, items, item);
  if (items.length > count) elements.at(-1).scrollIntoView({ block: "nearest" });
}

function item({ kind, label, title, text, time, state, reader }) {
  const byline = el(
    "div.byline",
    {},
    el("strong", {}, kind),
    el("span", {}, label),
    el("time", {}, time),
    state && el(`span.badge.${state}`, {}, state.toUpperCase()),
  );
  const lines = text.trimEnd().split("\n").map((words) => line(words, reader));
  return el("article.thread.content", {}, byline, el("p.header", {}, title), lines);
}

function line(words, reader) {
  if (words.startsWith("> ")) return el("p.quote", {}, words.slice(2));
  if (!words.startsWith(`http://127.0.0.1:${location.port}/`)) return el("p.paragraph", {}, words);
  // A mail's link leads to its reader's own card, so following it makes you that person.
  return el("p", {}, el("a", { href: words, onclick: () => reader && place.set("user", reader) }, words));
}
