// The prompt, with its images.
import { runOwnCommand } from "./commands.js";
import { base, find, on, post, toast } from "./common.js";
import { takesKey } from "./completion.js";
import { newTicket, shelve, shelved } from "./shelf.js";
import { state, toEnd } from "./stream.js";

const prompt = find("#prompt");
// As base64 they are a third larger, and a request has 32 MB.
const MAX_IMAGE_BYTES = 22_000_000;
let images = [];
// An empty session is not stored, and may be gone at the next load. Its draft goes to the next.
const currentDraftKey = () => (find("#transcript :is(.said, .answer, .step)") ? `draft ${base}` : "draft");
let draftKey = currentDraftKey();
const draft = JSON.parse(sessionStorage.getItem(draftKey)) ?? { text: "", ticket: newTicket() };

function saveDraft() {
  sessionStorage.removeItem(draftKey);
  draftKey = currentDraftKey();
  sessionStorage.setItem(draftKey, JSON.stringify({ ...draft, text: prompt.value }));
}

export function setDraft(text) {
  prompt.value = text;
  prompt.dispatchEvent(new Event("input", { bubbles: true }));
}

const putBack = (text) => setDraft([text, prompt.value].filter(Boolean).join("\n"));

function setImages(files) {
  images = files;
  shelve(draft.ticket, files).catch(() => files.length && toast("A reload would lose the images.", true));
  for (const picture of document.querySelectorAll("#images img")) URL.revokeObjectURL(picture.src);
  find("#images").replaceChildren(...images.map(thumbnail));
}

function thumbnail(file) {
  const [item, button, picture] = ["li", "button", "img"].map((tag) => document.createElement(tag));
  Object.assign(button, { type: "button", title: `Remove ${file.name}` });
  Object.assign(picture, { src: URL.createObjectURL(file), alt: button.title });
  button.onclick = () => setImages(images.filter((each) => each !== file));
  item.appendChild(button).append(picture);
  return item;
}

function addImages(files) {
  const all = [...images, ...files];
  if (all.some((file) => !/^image\/(png|jpeg|gif|webp)$/.test(file.type))) {
    throw new Error("An image is a PNG, JPEG, GIF or WebP file. Name any other file with @.");
  }
  if (all.reduce((sum, file) => sum + file.size, 0) > MAX_IMAGE_BYTES) {
    throw new Error("The images are over 22 MB. Scale them down.");
  }
  setImages(all);
}

function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1]);
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
}

on("submit", "#composer", async (_form, event) => {
  event.preventDefault();
  const text = prompt.value;
  if (!text.trim()) return prompt.focus();
  // A command takes no images, so they wait for the next prompt.
  const sent = /^[/!]/.test(text) ? [] : images;
  setDraft("");
  if (sent.length) setImages([]);
  toEnd();
  try {
    if (await runOwnCommand(text)) return;
    const outcome = await post(`${base}/send`, { text, images: await Promise.all(sent.map(base64Of)) });
    if (outcome.draft) putBack(outcome.draft);
  } catch (error) {
    putBack(text);
    setImages([...sent, ...images]);
    throw error;
  }
});

on("keydown", "#prompt", async (_prompt, event) => {
  if (event.isComposing) return;
  const hasKeyboard = matchMedia("(hover: hover)").matches;
  if (!event.shiftKey && takesKey(event.key)) {
    event.preventDefault();
  } else if (event.key === "Enter" && !event.shiftKey && (hasKeyboard || event.ctrlKey)) {
    event.preventDefault();
    find("#composer").requestSubmit();
  } else if (event.key === "Escape" && state() !== "idle") {
    await post(`${base}/control`, { type: "cancel" });
  }
});

on("input", "#prompt", () => {
  prompt.style.height = "auto";
  prompt.style.height = `${prompt.scrollHeight}px`;
  saveDraft();
});
on("redrawn", "[data-region]", () => draftKey === currentDraftKey() || saveDraft());
on("click", "[data-control]", async (button) => {
  await post(`${base}/control`, { type: button.dataset.control });
  if (button.dataset.draft) putBack(button.dataset.draft);
});
on("click", "[data-line]", (button) => post(`${base}/send`, { text: button.dataset.line }));
on("change", "#mode", (select) => post(`${base}/control`, { type: "set_mode", mode: select.value }));

on("click", "#pick-images", () => find("#image-files").click());
on("change", "#image-files", (field) => {
  const files = [...field.files];
  field.value = "";
  addImages(files);
});
on("paste", "#prompt", (_prompt, event) => {
  const { files, types } = event.clipboardData;
  if (!files.length || types.includes("text/plain")) return;
  event.preventDefault();
  addImages(files);
});
on("dragover", "main", (_main, event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
on("drop", "main", (_main, event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  addImages(event.dataTransfer.files);
});
setDraft(prompt.value || draft.text);
shelved(draft.ticket).then((files) => files.length && setImages([...files, ...images]), console.warn);
