// The parts that pages share.

import { Refusal } from "./api.js";
import { fill, h } from "./dom.js";
import { words } from "./format.js";
import { icon } from "./icons.js";
import { refresh } from "./live.js";

/** @import {Child} from "./dom.js" */

export const toasts = h("div", { class: "toasts", role: "status" });

/** @param {unknown} error */
export const describe = (error) => (error instanceof Error ? error.message : String(error));

/**
 * An error stays until it is dismissed or the next toast comes.
 * @param {string} text
 */
export function toast(text, isError = false) {
  const close = h("button", { type: "button", class: "quiet", "aria-label": "Dismiss" }, "×");
  const note = h("div", isError ? "toast bad" : "toast", h("span", {}, text), isError && close);
  close.addEventListener("click", () => note.remove());
  if (!isError) setTimeout(() => note.remove(), 4000);
  fill(toasts, note);
}

/**
 * Runs one action at a time for a control, which is not disabled meanwhile since that would drop the focus.
 * @param {HTMLElement} control
 * @param {() => unknown} action
 */
async function attempt(control, action) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    toast(describe(error), true);
  }
  control.ariaBusy = null;
  refresh();
}

/**
 * @param {Child} label
 * @param {() => unknown} action
 */
export function button(label, action, kind = "") {
  const control = h("button", { type: "button", class: kind }, label);
  control.addEventListener("click", () => attempt(control, action));
  return control;
}

/**
 * @param {string} kind
 * @param {() => unknown} action
 * @param {Child[]} children
 */
export function form(kind, action, ...children) {
  const element = h("form", kind, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(element, action);
  });
  return element;
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const field = (label, control) => h("label", "field", h("span", {}, label), control);

/**
 * A dialog that stays open, with what was typed, until its action succeeds. Resolves to whether it did.
 * @param {string} title
 * @param {Child} body
 * @param {string} verb
 * @param {() => unknown} action
 * @returns {Promise<boolean>}
 */
export function ask(title, body, verb, action, kind = "primary") {
  const problem = h("p", { class: "note bad", role: "alert" });
  const submit = async () => {
    try {
      await action();
      dialog.close("done");
    } catch (error) {
      fill(problem, describe(error));
    }
  };
  const back = button("Back", () => dialog.close());
  const buttons = h("div", "actions", back, h("button", kind, verb));
  const content = form("stack", submit, h("h2", {}, title), body, problem, buttons);
  const dialog = h("dialog", { "aria-label": title }, content);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "done");
    }),
  );
}

/**
 * Does something that may take a one-time code. Resolves to whether it was done.
 * @param {boolean} needed As far as is known beforehand.
 * @param {(code?: string) => Promise<unknown>} action
 */
export async function withCode(needed, action) {
  try {
    if (!needed) return await action().then(() => true);
  } catch (error) {
    if (!(error instanceof Refusal && error.needsCode)) throw error;
  }
  const input = h("input", { inputmode: "numeric", autocomplete: "one-time-code", required: true });
  const body = field("The six digits from your authenticator app", input);
  return ask("One-time code", body, "Confirm", () => action(input.value.replace(/\s/g, "")));
}

const TONES = Object.entries({
  good: "answered sent ok done ran active approved idle",
  work: "running busy started queued sending pending",
  warn: "retrying parked waiting paused unknown missed interrupted refused rate_limited cut_short not_approved late timed_out",
  bad: "failed set_aside not_allowed owners_only broken",
});

/** @param {string} state */
export function badge(state) {
  const tone = TONES.find(([, states]) => states.split(" ").includes(state))?.[0] ?? "";
  return h("span", `badge ${tone}`, words(state));
}

/**
 * @param {import("./icons.js").IconName} picture
 * @param {string} title
 * @param {Child[]} hint
 */
export const empty = (picture, title, ...hint) =>
  h("div", "empty", icon(picture), h("strong", {}, title), h("p", {}, ...hint));

/**
 * Small print, with dots between its parts.
 * @param {Child[]} parts
 */
export const meta = (...parts) =>
  h(
    "div",
    "meta",
    parts.map((part) => part && h("span", {}, part)),
  );

/** @param {Record<string, Child>} pairs */
export const facts = (pairs) =>
  h(
    "dl",
    {},
    Object.entries(pairs).map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)]),
  );

/** @param {Record<string, string>} figures */
export const stats = (figures) =>
  h(
    "dl",
    "stats",
    Object.entries(figures).map(([name, value]) => h("div", "card", h("dt", {}, name), h("dd", {}, value))),
  );

/**
 * A line of a list.
 * @param {Child} content
 * @param {Child[]} end
 */
export const row = (content, ...end) =>
  h("div", "row", h("div", "grow", content), h("div", "actions", ...end));

/**
 * A line that opens.
 * @param {Child} content
 * @param {Child} end
 * @param {Child[]} more
 */
export const fold = (content, end, ...more) =>
  h(
    "div",
    {},
    h("details", {}, h("summary", "row", h("div", "grow", content), end), h("div", "more stack", ...more)),
  );

/**
 * @param {string} title
 * @param {Child[]} content
 */
export const section = (title, ...content) => h("section", "stack", h("h2", {}, title), ...content);
