// Puts the screen together: who you are, your DM, the channels, and the modal on top.

import { composer, send, showConversation } from "./conversation.js";
import { $, avatar, el, reconcile } from "./dom.js";
import { showModal } from "./modal.js";
import { showOutside } from "./outside.js";
import { go, place, post, watch, whileBusy } from "./server.js";

const PERMALINK = /^\/archives\/(\w+)\/(p\d+)$/;
const OUTSIDE = "outside"; // In place of a channel's id.
let linkedMessage = null;

function show(screen) {
  $("#notice").textContent = screen.notice;
  $("#skip").hidden = !screen.can_skip;
  const you = screen.people.find(({ id }) => id === screen.user);
  $("#dm-title").replaceChildren(screen.bot, el("small", {}, `Direct messages with ${you?.name ?? screen.user}`));
  showChoices($("#people"), screen.people, screen.user, person);
  const isOutside = place.get("channel") === OUTSIDE;
  showChoices($("#channel-tabs"), screen.channels, isOutside ? OUTSIDE : screen.channel?.id, channelTab);
  $("#outside-tab").ariaCurrent = String(isOutside);
  $("#outside-tab .badge").textContent = screen.outside.length || "";
  $("#channel").hidden = isOutside;
  $("#outside").hidden = !isOutside;
  showOutside($("#outside .threads"), isOutside ? screen.outside : []);
  reconcile($("#suggestions"), screen.suggestions, (text) => el("button.chip", { onclick: () => send(text) }, text));
  showConversation($("#dm .threads"), screen.dm, { replyBoxes: true });
  showConversation($("#channel .threads"), screen.channel, { replyBoxes: false });
  showModal(screen.modal);
  if (linkedMessage) document.getElementById(linkedMessage)?.scrollIntoView();
  linkedMessage = null;
}

function showChoices(parent, items, current, create) {
  reconcile(parent, items, create, ({ id }) => id).forEach((button, index) => {
    button.ariaCurrent = String(items[index].id === current);
    $(".dot", button).hidden = !items[index].waiting;
  });
}

const dot = () => el("span.dot", { role: "img", title: "A card is waiting" });

function person({ id, name, title }) {
  const words = el("span.who", {}, el("span", {}, name), el("small", {}, title));
  return el("button.person", { onclick: () => go({ user: id }) }, avatar({ id, name }), words, dot());
}

function channelTab({ id, name }) {
  return el("button.tab", { onclick: () => openChannel(id) }, `#${name}`, dot());
}

function openChannel(channel) {
  document.body.dataset.pane = "channel";
  go({ channel });
}

/** Go to the message that a permalink names. False for any other address. */
function follow({ origin, pathname }) {
  const [, channel, message] = pathname.match(PERMALINK) ?? [];
  if (!channel || ![location.origin, `http://127.0.0.1:${location.port}`].includes(origin)) return false;
  linkedMessage = message;
  if (channel.startsWith("D")) {
    document.body.dataset.pane = "dm";
    go({});
  } else openChannel(channel);
  return true;
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (link && follow(link)) event.preventDefault();
});
$("#dm").append(composer("Ask for something"));
$("#dm-tab").onclick = () => (document.body.dataset.pane = "dm");
$("#outside-tab").onclick = () => openChannel(OUTSIDE);
$("#skip").onclick = () => whileBusy($("#skip"), () => post("skip"));
follow(location);
watch(show);
