// Keeps the page as the server has it.
import { base, copy, fetchHtml, find, on, redraw } from "./common.js";

const [scroller, transcript] = [find("#scroller"), find("#transcript")];
const RETRY_MILLISECONDS = 1500;
const HIDDEN_MILLISECONDS = 3000;
let position = document.body.dataset.position;
let source = null;
let isFollowing = true;
let hiddenTimer;

function connect() {
  if (source) return;
  source = new EventSource(`${base}/events?after=${position}`);
  source.onopen = () => (find("#offline").hidden = true);
  source.onmessage = (message) => {
    apply(JSON.parse(message.data));
    position = message.lastEventId;
    if (document.hidden) rest(state() !== "idle" || find("#show-team"));
  };
  source.onerror = () => {
    disconnect();
    find("#offline").hidden = false;
    setTimeout(reconnect, RETRY_MILLISECONDS);
  };
}

function disconnect() {
  source?.close();
  source = null;
}

// A browser has only six connections for all tabs, so one out of sight only looks now and then.
function rest(looksAgain) {
  disconnect();
  clearTimeout(hiddenTimer);
  if (looksAgain) hiddenTimer = setTimeout(connect, HIDDEN_MILLISECONDS);
}

// An EventSource does not say why it failed.
async function reconnect() {
  const status = await fetch(base, { method: "HEAD" }).then((response) => response.status, () => 0);
  if (status === 401 || status === 404) location.reload();
  else connect();
}

function apply(update) {
  if (update.go_to) return location.replace(update.go_to);
  if (update.transcript !== undefined) transcript.innerHTML = update.transcript;
  for (const [index, html] of update.items ?? []) place(index, html);
  for (const [name, [sum, html]] of Object.entries(update.regions ?? {})) {
    const region = find(`[data-region="${name}"]`);
    if (region.dataset.sum === sum) continue;
    redraw(region, html);
    region.dataset.sum = sum;
    region.dispatchEvent(new CustomEvent("redrawn", { bubbles: true }));
  }
  showState();
  if (isFollowing) toEnd();
}

function place(index, html) {
  let item = transcript.querySelector(`[data-index="${index}"]`);
  if (!item) {
    if (index < Number(transcript.lastElementChild?.dataset.index || 0)) return; // on an earlier page
    item = transcript.appendChild(document.createElement("div"));
    item.className = "item";
    item.dataset.index = index;
  }
  redraw(item, html);
}

export const state = () => find("h1").dataset.state;

function showState() {
  const mark = { asks: "(?) ", working: "• ", idle: "" }[state()];
  document.title = `${mark}${find("h1").textContent} · ketch`;
  find("#prompt").placeholder = state() === "idle" ? "Ask ketch to do something" : "Type to steer";
}

export function toEnd() {
  isFollowing = true;
  scroller.scrollTop = scroller.scrollHeight;
}

let lastTop = 0;
scroller.addEventListener("scroll", () => {
  const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  // Only the person scrolls up. The end also moves away when something grows.
  isFollowing = isAtEnd || (isFollowing && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
  find("#to-end").hidden = isFollowing;
});
new ResizeObserver(() => isFollowing && toEnd()).observe(scroller);
on("click", "#to-end", toEnd);

on("click", "[data-earlier]", async (button) => {
  const html = await fetchHtml(`${base}/earlier?before=${button.dataset.earlier}`);
  if (!button.isConnected) return;
  const fromEnd = scroller.scrollHeight - scroller.scrollTop;
  button.outerHTML = html;
  scroller.scrollTop = scroller.scrollHeight - fromEnd;
  scroller.focus({ preventScroll: true });
});

on("click", "[data-copy]", (button) => copy(button.closest(".code").querySelector("pre")));

document.addEventListener("visibilitychange", () => (document.hidden ? rest(true) : connect()));
addEventListener("pagehide", disconnect);
addEventListener("pageshow", connect);
showState();
toEnd();
