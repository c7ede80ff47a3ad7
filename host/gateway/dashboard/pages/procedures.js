// Procedures in plain words, and their runs step by step.

import { api } from "../api.js";
import { fill, h, sync } from "../dom.js";
import { count, when } from "../format.js";
import { ask, badge, button, describe, empty, facts, field, fold, meta, section, toast } from "../ui.js";

const SECONDS = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

/** @returns {import("../shell.js").Page} */
export function procedures() {
  const [list, log] = [h("div", "card list"), h("div", "card list")];
  const none = empty(
    "procedures",
    "No procedures",
    "Ask for one in a chat: “tell us when the front door has been open for ten minutes”.",
  );
  const noRuns = empty("procedures", "No runs yet", "Each run is listed with its steps.");
  const dryRuns = new Map();
  return {
    view: h("div", "stack loose", list, section("Latest runs", log)),
    async load() {
      const [all, runs] = await Promise.all([api("GET /api/procedures"), api("GET /api/procedure-runs")]);
      // An opened row is explained anew when its latest run moves on.
      const rows = all.map((it) => {
        const latest = runs.find((run) => run.procedure === it.name);
        return { ...it, latest: [latest?.id, latest?.state, latest?.detail] };
      });
      sync(
        list,
        rows,
        (it) => it.name,
        (it) => procedure(it, dryRuns),
        none,
      );
      sync(log, runs, (it) => it.id, run, noRuns);
    },
  };
}

/** @param {string[]} lines */
const paragraphs = (lines) => lines.map((line) => h("p", "text", line));

/**
 * @param {Api.Procedure} procedure
 * @param {Map<string, HTMLElement>} dryRuns They stay in sight when a row is drawn anew.
 */
function procedure(
  { name, description, group, mode, starts, approved, paused, next_run, last_state, problem },
  dryRuns,
) {
  const told = h("div", "stack");
  const tried = dryRuns.get(name) ?? h("div", { class: "step", role: "status", hidden: true });
  dryRuns.set(name, tried);
  const explain = async () => {
    const { does, now } = await api("GET /api/procedures/{name}", { name });
    fill(told, paragraphs(does), h("div", "step aside", paragraphs(now)));
  };
  const dryRun = async () => {
    fill(tried, paragraphs((await api("GET /api/procedures/{name}/dry-run", { name })).said));
    tried.hidden = false;
  };
  const toggle = async () => {
    const route = paused ? "POST /api/procedures/{name}/resume" : "POST /api/procedures/{name}/pause";
    toast((await api(route, { name })).said);
  };
  const state = paused ? "paused" : problem ? "broken" : approved ? "approved" : "not_approved";
  const line = fold(
    [
      h("div", "spread", h("strong", {}, name), badge(state)),
      h("p", "text", description),
      meta(group, ...(description ? [] : starts), next_run && ["next ", when(next_run)]),
      h("p", "note bad", problem ?? (last_state === "failed" && "Its last run failed.")),
    ],
    null,
    h(
      "div",
      "actions",
      button(paused ? "Resume" : "Pause", toggle),
      !problem && button("Run", () => start(name)),
      mode && button("Try on last week", dryRun),
      button("Delete", () => remove(name)),
    ),
    tried,
    told,
  );
  const details = line.querySelector("details");
  details?.addEventListener("toggle", () => {
    if (details.open && mode) explain().catch((error) => fill(told, h("p", "note bad", describe(error))));
  });
  return line;
}

/** @param {string} name */
function remove(name) {
  const body = h("p", {}, h("code", {}, `rockpool sop restore ${name}`), " brings it back.");
  const deleting = async () => toast((await api("DELETE /api/procedures/{name}", { name })).said);
  return ask(`Delete ${name}?`, body, "Delete", deleting, "danger");
}

/** @param {string} name */
function start(name) {
  const input = h("textarea", { class: "code", rows: 3, spellcheck: "false", placeholder: '{"temp": 3}' });
  return ask(`Run ${name}`, field("Payload, as JSON (optional)", input), "Run", () => {
    const body = input.value.trim() ? { payload: JSON.parse(input.value) } : {};
    return api("POST /api/procedures/{name}/runs", { name }, body);
  });
}

/** @param {Api.ProcedureRun} run */
function run({ id, procedure, group, trigger, payload, state, detail, times, started_at, ended_at, steps }) {
  return fold(
    [
      h("strong", {}, procedure),
      meta(`run ${id}`, group, trigger, when(started_at), times > 1 && count(times, "time")),
    ],
    badge(state),
    facts({
      Why: detail,
      Payload: payload !== null && h("code", {}, JSON.stringify(payload)),
      Ended: ended_at && when(ended_at),
    }),
    steps.map(step),
    ["queued", "running", "waiting"].includes(state) &&
      button("Cancel run", () => api("POST /api/procedure-runs/{id}/cancel", { id })),
  );
}

/** @param {Api.StepRow} step */
function step({ number, title, state, output, note, tries, for_failure, started_at, ended_at }) {
  const seconds = ended_at && (Date.parse(ended_at) - Date.parse(started_at)) / 1000;
  return h(
    "div",
    "step",
    h("div", "spread", `${number}. ${title}`, badge(state)),
    meta(
      SECONDS.format(new Date(started_at)),
      typeof seconds === "number" && (seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`),
      tries > 1 && `try ${tries}`,
      for_failure && "on failure",
    ),
    h("p", "text", note),
    output && h("pre", {}, output),
  );
}
