// The commands that need no server. own_commands.py offers them.
import { copy } from "./common.js";
import { setTheme } from "./panels.js";

function copyReply(part) {
  if (part && part !== "code") throw new Error("Write /copy, or /copy code.");
  const reply = [...document.querySelectorAll("#transcript .answer")].at(-1);
  const element = part ? [...(reply?.querySelectorAll(".code pre") ?? [])].at(-1) : reply;
  if (!element) throw new Error("There is nothing to copy.");
  return copy(element);
}

// Resolves to whether the line was one of them.
export async function runOwnCommand(line) {
  const [, name, argument] = line.match(/^\/(copy|theme)(?:\s+(.*?))?\s*$/is) ?? [];
  if (name) await (name.toLowerCase() === "copy" ? copyReply : setTheme)(argument);
  return Boolean(name);
}
