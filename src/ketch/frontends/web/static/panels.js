// The sidebar, and the panels on the right.
import { ask, base, fetchHtml, find, on, post, redraw, toast } from "./common.js";

// Below these widths each is a drawer, as in layout.css.
const FITS = { sidebar: matchMedia("(width >= 820px)"), inspector: matchMedia("(width >= 1200px)") };
const tabs = [...document.querySelectorAll("[data-tab]")];
const viewer = find("#viewer");
let viewed = null;

function setShown(name, isShown) {
  find(`#${name}`).classList.toggle("shown", isShown);
  find(`[data-toggle="${name}"]`).ariaExpanded = String(isShown);
  if (FITS[name].matches) localStorage.setItem(name, isShown ? "shown" : "hidden");
}

const openDrawers = () => Object.keys(FITS).filter((name) => !FITS[name].matches && find(`#${name}.shown`));
const closeDrawers = () => openDrawers().forEach((name) => setShown(name, false));

async function selectTab(name) {
  for (const tab of tabs) {
    const isChosen = tab.dataset.tab === name;
    Object.assign(tab, { ariaSelected: String(isChosen), tabIndex: isChosen ? 0 : -1 });
    find(`#panel-${tab.dataset.tab}`).hidden = !isChosen;
  }
  localStorage.setItem("tab", name);
  if (name === "settings") await loadSettings();
}

async function loadSettings() {
  redraw(find("#settings"), await fetchHtml("/settings"));
  find(".settings-bar input").dispatchEvent(new Event("input", { bubbles: true }));
}

async function loadViewed() {
  const [path, body] = [viewed, viewer.querySelector(".viewed")];
  const html = await fetchHtml(path);
  if (path !== viewed) return;
  const isAtEnd = body.scrollHeight - body.scrollTop - body.clientHeight < 40;
  redraw(body, html);
  if (isAtEnd && !path.endsWith("/diff")) body.scrollTop = body.scrollHeight;
}

for (const [name, fits] of Object.entries(FITS)) {
  fits.onchange = () => setShown(name, fits.matches && localStorage.getItem(name) !== "hidden");
  fits.onchange();
}
document.body.classList.add("ready");
selectTab(localStorage.getItem("tab") ?? "tasks");

on("click", "[data-toggle]", ({ dataset: { toggle } }) => {
  const isShown = !find(`#${toggle}.shown`);
  setShown(toggle, isShown);
  if (isShown) find(`#${toggle} :is(a, [aria-selected="true"])`).focus();
});
on("click", "#shade", closeDrawers);
on("asked", "body", closeDrawers);
on("keydown", "#sidebar, #inspector", (panel, event) => {
  if (event.key !== "Escape" || !openDrawers().length) return;
  closeDrawers();
  find(`[data-toggle="${panel.id}"]`).focus();
});
on("click", "[data-tab]", (tab) => selectTab(tab.dataset.tab));
on("keydown", "[data-tab]", (tab, event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step) return;
  const next = tabs.at((tabs.indexOf(tab) + step) % tabs.length);
  next.focus();
  return selectTab(next.dataset.tab);
});
on("click", "[data-show]", (button) => {
  setShown("inspector", true);
  return selectTab(button.dataset.show);
});

// Without a name, to the other one.
export function setTheme(name) {
  if (name && name !== "light" && name !== "dark") throw new Error("The themes are light and dark.");
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = name || ((root.dataset.theme ?? system) === "dark" ? "light" : "dark");
  // Back at the system's own, it follows the system again.
  const seconds = root.dataset.theme === system ? 0 : 365 * 86400;
  document.cookie = `ketch_theme=${root.dataset.theme}; path=/; max-age=${seconds}; samesite=strict`;
}

on("click", "#switch-theme", () => setTheme());
on("click", "[data-rename]", async ({ dataset }) => {
  const text = await ask({ title: "Rename the session", verb: "Rename", value: dataset.title });
  if (text) await post(`/s/${dataset.rename}/rename`, { text });
});
on("click", "[data-delete]", async ({ dataset }) => {
  const title = `Delete “${dataset.title || "New session"}”?`;
  const text = "Its conversation and checkpoints go for good.";
  if ((await ask({ title, text, verb: "Delete", isDangerous: true })) !== null) {
    await post(`/s/${dataset.delete}/delete`);
  }
});
on("change", "[data-setting]", async (field) => {
  const change = { key: field.dataset.setting, value: field.value };
  toast((await post("/settings", { ...change, in_project: Boolean(find("#settings-scope").value) })).message);
  await loadSettings();
});

const agentOf = (button) => button.closest("[data-agent]").dataset;
on("click", "[data-view]", async (button) => {
  viewed = `${base}/agents/${agentOf(button).agent}${button.dataset.view}`;
  find("#viewer-title").textContent = agentOf(button).name;
  viewer.querySelector(".viewed").replaceChildren();
  viewer.showModal();
  await loadViewed();
});
on("redrawn", '[data-region="team"]', () => viewer.open && !viewed.endsWith("/diff") && loadViewed());
on("click", "[data-tell]", async (button) => {
  const { agent, name } = agentOf(button);
  const text = await ask({ title: `Message ${name}`, verb: "Send", value: "" });
  if (text) await post(`${base}/send`, { text: `/team message ${agent} ${text}` });
});
on("click", "[data-halt]", async (button) => {
  const { agent, name } = agentOf(button);
  const text = "Its tasks go back on the board, and its work is kept.";
  if ((await ask({ title: `Stop ${name}?`, text, verb: "Stop", isDangerous: true })) !== null) {
    await post(`${base}/send`, { text: `/team stop ${agent}` });
  }
});
