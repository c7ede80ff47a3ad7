// What surrounds every page: navigation, the stop button and the banners. It also tells the page when to load.

import { api, Refusal, signOut } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { connect, listen } from "./live.js";
import { approvals } from "./pages/approvals.js";
import { chat } from "./pages/chat.js";
import { checkpoints } from "./pages/checkpoints.js";
import { config } from "./pages/config.js";
import { cost } from "./pages/cost.js";
import { devices } from "./pages/devices.js";
import { groups } from "./pages/groups.js";
import { memory } from "./pages/memory.js";
import { messages } from "./pages/messages.js";
import { procedures } from "./pages/procedures.js";
import { receipts } from "./pages/receipts.js";
import { tasks } from "./pages/tasks.js";
import { themePicker } from "./theme.js";
import { ask, button, describe, toast, toasts, withCode } from "./ui.js";

/**
 * @typedef {{session: Api.Session, status: Api.Status, groups: Api.Group[]}} Overview
 * @typedef {object} Page
 * @property {HTMLElement} view
 * @property {(overview: Overview) => Promise<void>} load Called after every change, one call at a time. It should
 *   make two requests at most, to stay within the gateway's default rate.
 * @property {(frame: import("./live.js").Frame) => void} [hear]
 */

/** @satisfies {Record<string, () => Page>} */
const PAGES = {
  chat,
  approvals,
  groups,
  messages,
  tasks,
  procedures,
  devices,
  memory,
  checkpoints,
  receipts,
  cost,
  config,
};
const NAMES = /** @type {(keyof typeof PAGES)[]} */ (Object.keys(PAGES));
const RETRY_MS = 5000;

/** @param {string} name */
const titleOf = (name) => name[0].toUpperCase() + name.slice(1);

const counts = new Map([
  ["approvals", h("span", "count")],
  ["groups", h("span", "count")],
]);
const links = NAMES.map((it) => h("a", { href: `#/${it}` }, icon(it), titleOf(it), counts.get(it)));
const link = h("span", "link", "Connecting");
const menu = h("button", { class: "quiet menu", popovertarget: "side", "aria-label": "Menu" }, icon("menu"));
const heading = h("h1", { tabindex: -1 });
const main = h("main");
const stop = button([icon("stop"), "Stop all"], () => api("POST /api/estop"), "danger");
const banners = h("div", { role: "status" });
const trouble = h("span");
const troubled = h("div", { class: "banner warn", hidden: true }, trouble, button("Try now", connect));
// Resuming is a button of its own, so that a double click on the other can't undo the stop.
const stopped = h(
  "div",
  { class: "banner bad", hidden: true },
  h("span", {}, h("strong", {}, "Everything is stopped. "), "New messages are kept until you resume."),
  button("Resume", resume),
);

/** @type {Page} */
let page;
/** @type {Api.Session | undefined} */
let session;
let [isUp, isLoading, isStale, retry] = [true, false, false, 0];

export function showShell() {
  const logo = h("img", { src: "/dashboard/logo.svg", alt: "", width: 28, height: 28 });
  const side = h(
    "aside",
    { id: "side", popover: true },
    h("div", "brand", logo, "Rockpool"),
    h("nav", { "aria-label": "Pages" }, links),
    h("footer", {}, themePicker(), h("div", {}, link, button("Sign out", leave, "quiet"))),
  );
  for (const it of links) it.addEventListener("click", () => side.hidePopover());
  fill(banners, stopped, troubled);
  const skip = button("Skip to the page", () => heading.focus(), "skip");
  fill(
    document.body,
    skip,
    side,
    h("div", "frame", h("header", {}, menu, heading, stop), banners, main),
    toasts,
  );

  addEventListener("hashchange", () => {
    open();
    heading.focus();
  });
  document.addEventListener("visibilitychange", load);
  open();
  listen((frame) => {
    page.hear?.(frame);
    if (frame.type === "link") {
      isUp = frame.up;
      link.classList.toggle("up", isUp);
      fill(link, isUp ? "Connected" : "Reconnecting");
    }
    // A browser does not say why a socket was refused, so only a request can tell that the token is gone.
    if (frame.type === "changed" || (frame.type === "link" && !isUp)) load();
  });
}

function open() {
  const name = NAMES.find((it) => location.hash.split("?")[0] === `#/${it}`) ?? "chat";
  for (const [index, it] of links.entries()) it.ariaCurrent = NAMES[index] === name ? "page" : null;
  fill(heading, titleOf(name));
  document.title = `${titleOf(name)} · Rockpool`;
  page = PAGES[name]();
  main.className = name;
  main.ariaBusy = "true";
  fill(main, page.view);
  load();
}

async function load() {
  isStale = true;
  if (isLoading || document.hidden) return;
  isLoading = true;
  clearTimeout(retry);
  while (isStale) {
    isStale = false;
    let problem = isUp ? "" : "Live updates are cut off. Reconnecting…";
    try {
      session ??= await api("GET /api/session");
      const [status, groups] = await Promise.all([api("GET /api/status"), api("GET /api/groups")]);
      showStatus(status);
      const loading = page;
      await loading.load({ session, status, groups });
      if (loading === page) main.ariaBusy = null;
    } catch (error) {
      const lost = navigator.onLine
        ? "Rockpool does not answer. Reconnecting…"
        : "You are offline. Reconnecting…";
      problem =
        error instanceof Refusal && !error.status ? lost : `This page could not load. ${describe(error)}`;
      clearTimeout(retry);
      retry = setTimeout(load, RETRY_MS);
    }
    if (trouble.textContent !== problem) fill(trouble, problem);
    troubled.hidden = !problem;
  }
  isLoading = false;
}

/** @param {Api.Status} status */
function showStatus({ stopped: isStopped, approvals: { pending }, faults }) {
  if (!isStopped && stopped.contains(document.activeElement)) heading.focus();
  stopped.hidden = !isStopped;
  counts.get("approvals")?.replaceChildren(pending ? String(pending) : "");
  counts.get("groups")?.replaceChildren(faults.length ? `${faults.length} to mend` : "");
  menu.classList.toggle("marked", pending + faults.length > 0);
  document.title = `${pending ? `(${pending}) ` : ""}${heading.textContent} · Rockpool`;
}

async function resume() {
  const { needs_code } = await api("GET /api/estop");
  if (await withCode(needs_code, (code) => api("POST /api/resume", {}, { code }))) toast("Resumed.");
}

function leave() {
  const body = h("p", {}, "This revokes the browser's token. To come back, you need a new link.");
  return ask("Sign out?", body, "Sign out", async () => {
    await api("DELETE /api/session");
    signOut("You are signed out.");
  });
}
