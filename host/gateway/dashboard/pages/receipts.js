// The signed record of tool calls, and its verification.

import { api } from "../api.js";
import { fill, h, sync } from "../dom.js";
import { ALL_GROUPS, groupOptions, pager, picker } from "../filters.js";
import { count, when } from "../format.js";
import { badge, button, empty, facts, fold, meta } from "../ui.js";

/** @returns {import("../shell.js").Page} */
export function receipts() {
  const [groups, pages] = [picker("Group", "group"), pager()];
  const [list, verdict] = [h("div", "card list"), h("p", { class: "note", role: "status" })];
  const none = empty(
    "receipts",
    "No receipts",
    "The host signs one for every tool call, even a refused one.",
  );
  async function verify() {
    fill(verdict);
    const { receipts, unanchored, pruned, faults, first_fault } = await api("POST /api/receipts/verify");
    verdict.className = first_fault ? "note bad" : "note good";
    if (first_fault) {
      const place = first_fault.seq === null ? "" : `, at number ${first_fault.seq}`;
      fill(verdict, `The chain has ${count(faults, "fault")}. The first${place}: ${first_fault.problem}`);
    } else {
      const rest = unanchored > 0 && ` The saved head does not cover the newest ${unanchored} yet.`;
      fill(
        verdict,
        `The chain is intact: ${count(receipts, "receipt")} verified at `,
        when(Date.now()),
        ".",
        pruned > 0 && ` Retention has pruned ${pruned} more.`,
        rest,
      );
    }
  }
  const toolbar = h("div", "toolbar", groups.view, button("Verify the chain", verify, "primary"));
  return {
    view: h("div", "stack", toolbar, verdict, list, pages.view),
    async load({ groups: all }) {
      const group = groups.offer([ALL_GROUPS, ...groupOptions(all)]);
      const items = await pages.load((paging) => api("GET /api/receipts", { group, ...paging }));
      sync(list, items, (it) => it.seq, receipt, none);
    },
  };
}

/** @param {Api.Receipt} receipt */
function receipt({
  seq,
  id,
  time,
  group,
  turn,
  tool,
  outcome,
  executor,
  input,
  input_sha256,
  result_sha256,
  mac,
}) {
  /** @param {string} text */
  const code = (text) => h("code", {}, text);
  return fold(
    [
      h("p", "clipped", h("strong", {}, tool), " ", h("span", "code aside", input)),
      meta(`no. ${seq}`, group, when(time)),
    ],
    badge(outcome),
    facts({
      Id: code(id),
      Witness: executor === "host" ? "The host ran or refused it" : "The sandbox reported it",
      Turn: `${turn}`,
      Arguments: input === null ? "Erased, or too large to keep" : h("pre", {}, input),
      "Their digest": code(input_sha256),
      "Result's digest": code(result_sha256),
      Signature: code(mac),
    }),
  );
}
