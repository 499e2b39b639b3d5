// Draws the nodes that sandbox/reader.py makes of Block Kit. `source` names the message or view that holds them.

import { el } from "./dom.js";
import { act, whileBusy } from "./server.js";

const TAGS = {
  divider: "hr", quote: "blockquote", preformatted: "pre", bullet: "ul", ordered: "ol", item: "li",
  table: "table", row: "tr", cell: "td",
};
const STYLE_TAGS = { code: "code", bold: "strong", italic: "em", strike: "s" };
const SAFE_URL = /^(https?|mailto|tel):/i;

export function draw(node, source) {
  if (node.kind === "button") return button(node, source);
  if (!node.children) return span(node);
  const children = node.children.map((child) => draw(child, source));
  const element = el(`${TAGS[node.kind] ?? "div"}.${node.kind}`, {}, children);
  if (node.indent) element.style.setProperty("--indent", node.indent);
  if (node.align) element.style.textAlign = node.align;
  if (node.offset) element.start = node.offset + 1;
  return element;
}

function span({ kind, text, url, style = {} }) {
  let content = document.createTextNode(text);
  if (kind === "mention") content = el("span.mention", {}, text);
  if (kind === "link" && SAFE_URL.test(url)) {
    content = el("a", { href: url, title: url, target: "_blank", rel: "noreferrer" }, text);
  }
  for (const [name, tag] of Object.entries(STYLE_TAGS)) if (style[name]) content = el(tag, {}, content);
  return content;
}

function button({ label, style, url, confirm, block_id, action_id }, source) {
  const element = el(style ? `button.button.${style}` : "button.button", { type: "button" }, label);
  element.onclick = async () => {
    if (confirm && !(await confirmed(confirm))) return;
    if (url && SAFE_URL.test(url)) window.open(url, "_blank", "noreferrer");
    await whileBusy(element, () => act("press", { source, block_id, action_id }));
  };
  return element;
}

function confirmed({ title, text, confirm, deny }) {
  return new Promise((resolve) => {
    const no = el("button.button", { onclick: () => dialog.close() }, deny);
    const yes = el("button.button.primary", { onclick: () => dialog.close("yes") }, confirm);
    const parts = [el("h2", {}, title), el("div.body.paragraph", {}, text), el("footer", {}, no, yes)];
    const dialog = el("dialog", { ariaLabel: title }, parts);
    dialog.onclose = () => {
      resolve(dialog.returnValue === "yes");
      dialog.remove();
    };
    document.body.append(dialog);
    dialog.showModal();
  });
}
