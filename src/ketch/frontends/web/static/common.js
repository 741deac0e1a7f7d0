// What every part of the page uses.

export const base = `/s/${document.body.dataset.session}`;
export const find = (selector) => document.querySelector(selector);
const TOAST_MILLISECONDS = 7000;
let toastTimer;

// For elements that come and go.
export function on(type, selector, handle) {
  document.addEventListener(type, async (event) => {
    const element = event.target.closest?.(selector);
    if (!element) return;
    try {
      await handle(element, event);
    } catch (error) {
      toast(error.message, true);
    }
  });
}

export function toast(text, isFailure = false) {
  const element = find("#toast");
  element.textContent = text;
  element.classList.toggle("failure", isFailure);
  element.togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.togglePopover(false), TOAST_MILLISECONDS);
}

export async function copy(element) {
  if (!navigator.clipboard) return getSelection().selectAllChildren(element); // plain HTTP has none
  document.body.classList.add("copying"); // which hides the bars of code blocks
  const text = element.innerText;
  document.body.classList.remove("copying");
  await navigator.clipboard.writeText(text);
  toast("Copied.");
}

export async function request(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("ketch cannot be reached.");
  });
  if (response.status === 401) location.reload();
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

export const fetchHtml = async (path) => (await request(path)).text();

export async function post(path, body = {}) {
  const headers = { "content-type": "application/json" };
  const response = await request(path, { method: "POST", headers, body: JSON.stringify(body) });
  const outcome = await response.json();
  if (outcome.go_to) location.assign(outcome.go_to);
  return outcome;
}

// Resolves to the text, which is empty without a field, or to null if the person cancels.
export function ask({ title, text = "", verb, value = null, isDangerous = false }) {
  const dialog = find("#ask");
  const [field, yes] = [dialog.querySelector("input"), dialog.querySelector(".primary")];
  dialog.querySelector("h2").textContent = title;
  dialog.querySelector("p").textContent = text;
  field.hidden = value === null;
  field.required = value !== null;
  field.value = value ?? "";
  yes.textContent = verb;
  yes.classList.toggle("danger", isDangerous);
  dialog.returnValue = "";
  dialog.showModal();
  if (isDangerous) yes.nextElementSibling.focus();
  field.select();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue ? field.value : null);
  });
}

// The HTML is the server's. What the person has folded, or has the focus in, stays so.
export function redraw(element, html) {
  const folds = () => [...element.querySelectorAll("details")];
  const keyOf = (details, at) => details.id || at;
  const chosen = new Map();
  folds().forEach((each, at) => "isChosen" in each.dataset && chosen.set(keyOf(each, at), each.open));
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  element.innerHTML = html;
  folds().forEach((each, at) => {
    if (!chosen.has(keyOf(each, at))) return;
    each.open = chosen.get(keyOf(each, at));
    each.dataset.isChosen = "";
  });
  if (!focused || focused === element) return;
  const successor = focused.id ? document.getElementById(focused.id) : element.querySelector("summary");
  (successor ?? find("#prompt")).focus({ preventScroll: true });
}

on("click", "summary", (summary) => (summary.parentElement.dataset.isChosen = ""));
on("input", "[data-filter]", (field) => {
  const words = field.value.toLowerCase().split(/\s+/);
  for (const each of document.querySelectorAll(field.dataset.filter)) {
    each.hidden = !words.every((word) => each.textContent.toLowerCase().includes(word));
  }
});
