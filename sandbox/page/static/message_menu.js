// What a person can do with a message: forward it to the bot, and edit or delete one of their own.

import { el } from "./dom.js";
import { act } from "./server.js";

export function messageMenu({ channel, ts, typed }, body) {
  const source = { channel, ts };
  const item = (label, choose) => el("button", { type: "button", onclick: () => ((menu.open = false), choose()) }, label);
  const ask = (label, value, verb, action) => {
    body.querySelector("form")?.remove();
    body.append(textForm(label, value, verb, (text) => act(action, { source, text })));
    body.querySelector("textarea").focus();
  };
  const isOwn = typed !== null;
  const items = [
    item("Forward to the bot", () => ask("Add a comment, if you like", "", "Forward", "forward")),
    isOwn && item("Edit message", () => ask("Your message", typed, "Save", "edit")),
    isOwn && item("Delete message", () => act("delete", { source })),
  ];
  const menu = el("details.menu", { name: "menu" }, el("summary", { ariaLabel: "More actions" }), el("div", {}, items));
  return menu;
}

function textForm(label, value, verb, save) {
  const box = el("textarea", { rows: 1, value, placeholder: label, ariaLabel: label });
  const cancel = el("button.button", { type: "button", onclick: () => form.remove() }, "Cancel");
  const form = el("form.composer.inline", {}, box, cancel, el("button.button.primary", {}, verb));
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (await save(box.value.trim())) form.remove();
  };
  return form;
}
