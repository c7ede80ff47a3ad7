// Procedures and their runs, step by step.

import { api } from "../api.js";
import { h, sync } from "../dom.js";
import { count, when, words } from "../format.js";
import { ask, badge, button, empty, facts, field, fold, meta, row, section } from "../ui.js";

/** @returns {import("../shell.js").Page} */
export function procedures() {
  const [list, log] = [h("div", "card list"), h("div", "card list")];
  const none = empty(
    "procedures",
    "No procedures",
    "Record one with ",
    h("code", {}, "rockpool sop record"),
    ".",
  );
  const noRuns = empty("procedures", "No runs yet", "Each run is listed with its steps.");
  return {
    view: h("div", "stack loose", list, section("Latest runs", log)),
    async load() {
      const [all, runs] = await Promise.all([api("GET /api/procedures"), api("GET /api/procedure-runs")]);
      sync(list, all, (it) => it.name, procedure, none);
      sync(log, runs, (it) => it.id, run, noRuns);
    },
  };
}

/** @param {Api.Procedure} procedure */
function procedure({ name, description, group, mode, triggers, approved, problem }) {
  return row(
    [
      h("strong", {}, name),
      h("p", "text", description),
      meta(group, mode && words(mode), ...triggers),
      h("p", "note bad", problem),
    ],
    badge(problem ? "broken" : approved ? "approved" : "not_approved"),
    !problem && button("Run", () => start(name)),
  );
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
  const drawn = steps.map(({ number, title, state, output }) =>
    h("div", "step", h("div", "spread", `${number}. ${title}`, badge(state)), output && h("pre", {}, output)),
  );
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
    drawn,
    ["queued", "running", "waiting"].includes(state) &&
      button("Cancel run", () => api("POST /api/procedure-runs/{id}/cancel", { id })),
  );
}
