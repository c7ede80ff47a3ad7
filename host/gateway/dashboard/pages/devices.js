// Sensors and switches, each with its state, and its history as a chart.

import { api, download } from "../api.js";
import { fill, h, sync } from "../dom.js";
import { count, words } from "../format.js";
import { refresh } from "../live.js";
import { button, describe, empty, facts, field, meta, row } from "../ui.js";

/** Most readings are not written at once, so they bring no news of their own. */
const REFRESH_MS = 10_000;
const MAX_ROWS = 200;
const MAX_READINGS = 6;
/** What a device is for comes before how its radio is. */
const FIRST = ["state", "contact", "water_leak", "occupancy", "temperature", "humidity", "power", "energy"];
const LAST = ["battery", "battery_low", "voltage", "linkquality", "last_seen"];
const PERIODS = Object.entries({
  "24h": "Last day",
  "1h": "Last hour",
  "7d": "Last week",
  "30d": "Last 30 days",
});

/** @returns {import("../shell.js").Page} */
export function devices() {
  const [list, more] = [h("div", "card list"), h("p", "aside")];
  const search = h("input", { type: "search" });
  const none = empty(
    "devices",
    "No devices",
    "Add pins, sensors, MQTT or Home Assistant on the Config page.",
  );
  const noMatch = empty("devices", "Nothing matches", "Try fewer words.");
  const view = h("div", "stack", h("div", "toolbar", field("Search", search)), list, more);
  /** @type {Api.Device[]} */
  let all = [];
  let timer = 0;
  const draw = () => {
    const wanted = search.value.toLowerCase().split(/\s+/);
    const found = all.filter((it) => {
      const text = [it.name, it.label, it.about, ...it.fields].join(" ").toLowerCase();
      return wanted.every((word) => text.includes(word));
    });
    // In words, so that a row is drawn again only when it would read differently.
    const rows = found.slice(0, MAX_ROWS).map((it) => ({ ...it, age_seconds: null, age: age(it) }));
    sync(list, rows, (it) => it.name, device, all.length ? noMatch : none);
    fill(more, found.length > MAX_ROWS && `Search to see the other ${found.length - MAX_ROWS}.`);
  };
  search.addEventListener("input", draw);
  return {
    view,
    async load() {
      clearTimeout(timer);
      timer = setTimeout(() => view.isConnected && refresh(), REFRESH_MS);
      all = await api("GET /api/devices");
      draw();
    },
  };
}

/** @param {Api.Device} device */
function age({ age_seconds: seconds, state }) {
  if (seconds === null) return state === null ? "" : "age unknown";
  const unit = Object.entries({ day: 86400, hour: 3600, minute: 60 }).find(([, size]) => seconds >= size);
  return unit ? `${count(Math.floor(seconds / unit[1]), unit[0])} ago` : "just now";
}

/** @param {Api.Device & {age: string}} it */
function device(it) {
  const [tone, word] = !it.available
    ? ["bad", "unavailable"]
    : it.problem
      ? ["warn", it.state === null ? "no state" : "stale"]
      : ["good", "available"];
  return row(
    [
      h("strong", "text", it.label ?? it.name),
      h("p", "text readings", readings(it)),
      meta(it.age, it.origin, it.groups.join(", ") || "for no group"),
      h("p", "note warn", it.problem && `It ${it.problem}.`),
    ],
    h("span", `badge ${tone}`, word),
    button("History", () => open(it)),
  );
}

/** @param {Api.Device} device */
function readings({ state, units }) {
  if (state === null) return [];
  const all = Object.entries(typeof state === "object" && !Array.isArray(state) ? state : { value: state });
  const simple = all.filter(([name, value]) => typeof value !== "object" && name !== "unit");
  /** @param {string} name */
  const rank = (name) => Number(LAST.includes(name)) - Number(FIRST.includes(name));
  simple.sort(([a], [b]) => rank(a) - rank(b));
  const unitOf = /** @type {Record<string, string>} */ (units);
  return simple.slice(0, MAX_READINGS).map(([name, value]) => {
    const label = !["value", "state"].includes(name) && h("span", "aside", `${words(name)} `);
    return h("span", {}, label, `${String(value).slice(0, 80)} ${unitOf[name] ?? ""}`.trim());
  });
}

/** @param {Api.Device} device */
function open({ name, label, about, topic, state, fields, switch: setters }) {
  const choices = [["", "Automatic"], ...fields.map((it) => [it, words(it)])];
  const [which, period] = [choices, PERIODS].map((options) =>
    h(
      "select",
      {},
      options.map(([value, text]) => h("option", { value }, text)),
    ),
  );
  const [picture, problem] = [h("img"), h("p", { class: "note bad", role: "alert" })];
  const dialog = h("dialog", { class: "device", "aria-label": label ?? name });
  let latest = 0;
  const draw = async () => {
    const [turn, query] = [++latest, new URLSearchParams({ since: period.value })];
    if (which.value) query.set("field", which.value);
    const drawn = await download(`/api/devices/${encodeURIComponent(name)}/chart?${query}`).catch(describe);
    if (turn !== latest) return;
    URL.revokeObjectURL(picture.src);
    picture.hidden = typeof drawn === "string";
    if (typeof drawn === "string") return fill(problem, drawn);
    fill(problem);
    picture.alt = `A chart of ${label ?? name}: ${period.selectedOptions[0].text.toLowerCase()}`;
    picture.src = URL.createObjectURL(drawn);
  };
  for (const it of [which, period]) it.addEventListener("change", draw);
  const content = h(
    "div",
    "stack",
    h(
      "div",
      "spread",
      h("h2", "text", label ?? name),
      button("Close", () => dialog.close()),
    ),
    h("div", "toolbar", fields.length > 1 && field("Field", which), field("Period", period)),
    picture,
    problem,
    facts({
      Name: label && name,
      About: about,
      Topic: topic,
      "Set by": setters.join(", "),
      State: state !== null && h("code", "text", JSON.stringify(state)),
    }),
  );
  dialog.append(content);
  dialog.addEventListener("close", () => {
    latest++;
    URL.revokeObjectURL(picture.src);
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
  draw();
}
