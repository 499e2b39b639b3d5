// Talking to the sandbox: one long poll for the screen, and a POST for each thing that a person does.

import { $, toast } from "./dom.js";

/** Who you are and which channel is open. They live in the address, so each tab can be someone else. */
export const place = new URLSearchParams(location.search);

let poll;

export function go(changes) {
  for (const [name, value] of Object.entries(changes)) place.set(name, value);
  history.replaceState(null, "", `/?${place}`);
  poll?.abort();
}

export async function watch(draw) {
  // A browser opens only six connections to one server, so a hidden tab gives its own back.
  document.addEventListener("visibilitychange", () => poll.abort());
  let version = "";
  while (true) {
    poll = new AbortController();
    let screen;
    try {
      const response = await fetch(`/page/screen?${place}&version=${document.hidden ? "" : version}`, poll);
      screen = await response.json();
    } catch {
      version = "";
      if (poll.signal.aborted) continue;
    }
    $("#offline").hidden = Boolean(screen);
    if (screen) {
      version = screen.version;
      place.set("user", screen.user);
      draw(screen);
    }
    if (!screen || document.hidden) await new Promise((resolve) => setTimeout(resolve, 1000));
    if (poll.signal.aborted) version = "";
  }
}

/** The sandbox's answer, or null after showing why there is none. */
export async function post(action, body = {}) {
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(`/page/${action}`, { method: "POST", headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(await response.text());
    const answer = await response.json();
    if (answer.toast) toast(answer.toast);
    return answer;
  } catch (error) {
    toast(`That did not work: ${error.message}`);
    return null;
  }
}

export const act = (action, body) => post(action, { user: place.get("user"), ...body });

/** Keep a button from being pressed again while its work is under way. */
export async function whileBusy(button, work) {
  button.disabled = true;
  try {
    return await work();
  } finally {
    button.disabled = false;
  }
}
