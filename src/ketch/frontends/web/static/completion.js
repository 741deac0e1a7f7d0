// Offers for /commands, @files and @agents.
import { base, find, on } from "./common.js";

const [prompt, list] = [find("#prompt"), find("#offers")];
let offers = [];
let chosen = 0;
let offeredFor = null;

function wordAtCursor() {
  const before = prompt.value.slice(0, prompt.selectionStart);
  if (before.startsWith("!")) return null;
  return (before.match(/(?<!\S)@[^\s@]*$/) ?? before.match(/^\/[\w?:-]*$/))?.[0] ?? null;
}

async function refresh() {
  const word = wordAtCursor();
  if (!word) return show([], null);
  const response = await fetch(`${base}/complete?word=${encodeURIComponent(word)}`);
  const found = response.ok ? await response.json() : [];
  if (word === wordAtCursor()) show(found, word);
}

function show(found, word) {
  [offers, offeredFor] = [found, word];
  list.hidden = !offers.length;
  list.replaceChildren(...offers.map(row));
  choose(0);
}

function row(offer, at) {
  const [item, label, detail] = ["li", "span", "small"].map((tag) => document.createElement(tag));
  Object.assign(item, { id: `offer-${at}`, role: "option" });
  Object.assign(label, { className: "mono", textContent: offer.label });
  detail.textContent = offer.detail;
  item.append(label, detail);
  return item;
}

function choose(at) {
  chosen = (at + offers.length) % offers.length;
  [...list.children].forEach((item, each) => (item.ariaSelected = String(each === chosen)));
  list.children[chosen]?.scrollIntoView({ block: "nearest" });
  prompt.setAttribute("aria-activedescendant", list.children[chosen]?.id ?? "");
}

function take(offer) {
  const end = prompt.selectionStart;
  prompt.setRangeText(offer.text, end - offeredFor.length, end, "end");
  show([], null);
  prompt.dispatchEvent(new Event("input", { bubbles: true }));
}

// Returns whether the key was the list's.
export function takesKey(key) {
  if (list.hidden || offeredFor !== wordAtCursor()) return false;
  const offer = offers[chosen];
  if (key === "ArrowDown" || key === "ArrowUp") choose(chosen + (key === "ArrowDown" ? 1 : -1));
  else if (key === "Escape") show([], null);
  else if (key === "Tab" || (key === "Enter" && offer.text.trim() !== offeredFor)) take(offer);
  else return false;
  return true;
}

on("input", "#prompt", refresh);
on("focusout", "#prompt", () => show([], null));
on("mousedown", "#offers li", (item, event) => {
  event.preventDefault();
  take(offers[[...list.children].indexOf(item)]);
});
