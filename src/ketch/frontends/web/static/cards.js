// Approvals, plans and questions.
import { base, find, on, post } from "./common.js";

// A click that was meant for the card before must not answer this one.
const SETTLING_MILLISECONDS = 300;

function answer(card, fields) {
  return post(`${base}/control`, { type: "answer", request_id: card.dataset.request, ...fields });
}

const typedIn = (card, name) => card.elements[name]?.value.trim() ?? "";

on("click", "[data-answer]", (button) => {
  const card = button.closest("form");
  const reason = typedIn(card, "reason");
  const answers = {
    allow: { allow: true, reason },
    always: { allow: true, always: true, reason },
    deny: { allow: false, reason },
    option: { allow: true, text: button.value },
  };
  return answer(card, answers[button.dataset.answer]);
});

on("submit", "[data-request]", (card, event) => {
  event.preventDefault();
  const reason = typedIn(card, "reason");
  if (reason) return answer(card, { allow: false, reason });
  const matches = card.querySelectorAll("[data-answer=option]:not([hidden])");
  if (card.querySelector("[data-filter]") && matches.length === 1) return matches[0].click();
  const text = [...new FormData(card).getAll("picks"), typedIn(card, "text")].filter(Boolean).join("; ");
  if (text) return answer(card, { allow: true, text });
});

on("keydown", "[data-request]", (card, event) => event.key === "Escape" && answer(card, { allow: false }));
on("click", "[data-fork]", () => post(`${base}/fork`));

on("redrawn", '[data-region="request"]', (region) => {
  const card = region.querySelector("[data-request]");
  if (!card) return;
  const buttons = card.querySelectorAll("button");
  buttons.forEach((each) => (each.disabled = true));
  setTimeout(() => buttons.forEach((each) => (each.disabled = false)), SETTLING_MILLISECONDS);
  // The card itself, where no key answers by accident, and not while the person is writing.
  const isWriting = document.activeElement.matches("input, textarea") && document.activeElement.value;
  if (!isWriting && !find("dialog[open]")) card.focus();
  card.dispatchEvent(new CustomEvent("asked", { bubbles: true }));
});
