// Everything is built from elements and text nodes, never from HTML, so text stays text.

export const $ = (selector, root = document) => root.querySelector(selector);

/** `el("p.hint", {id: "x"}, "words")`. Children that are null, false or empty are left out. */
export function el(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const keys = new WeakMap();

/** Make `parent` show `items`. Elements whose key is unchanged stay in place, with their focus and typed text. */
export function reconcile(parent, items, create, keyOf = JSON.stringify) {
  const existing = new Map([...parent.children].map((child) => [keys.get(child), child]));
  const wanted = items.map((item) => {
    const key = keyOf(item);
    const element = existing.get(key) ?? create(item);
    existing.delete(key);
    keys.set(element, key);
    return element;
  });
  for (const child of [...parent.children]) if (!wanted.includes(child)) child.remove();
  wanted.forEach((element, index) => {
    if (parent.children[index] !== element) parent.insertBefore(element, parent.children[index] ?? null);
  });
  return wanted;
}

export function avatar({ id, name, is_bot }) {
  if (is_bot) return el("img.avatar", { src: "/static/icon.svg", alt: "" });
  const initials = name.split(" ").slice(0, 2).map((word) => [...word][0]).join("");
  const element = el("span.avatar", { ariaHidden: "true" }, initials);
  element.style.setProperty("--hue", [...id].reduce((hue, letter) => (hue * 37 + letter.charCodeAt(0)) % 360, 0));
  return element;
}

/** The Enter that ends a Korean or Japanese composition belongs to the input method. Safari marks it only by 229. */
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

let toastTimer;

export function toast(text) {
  $("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), 7000);
}
