// Line icons on a 24 by 24 grid.

import { svg } from "./dom.js";

const RING = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";
const PATHS = {
  chat: "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-6l-5 4v-4H6a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3z",
  approvals: "M12 3l8 3v6c0 4-3 7-8 9c-5-2-8-5-8-9V6zM9 12l2 2l4-4",
  groups: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5l8-4.5M12 12v9",
  messages: "M3 13l3-8h12l3 8v6H3zM3 13h5l2 3h4l2-3h5",
  tasks: `${RING}M12 7v5l3 2`,
  procedures: "M4 4h6v6H4zM14 14h6v6h-6zM7 10v7h7M14 7h6",
  devices: "M10 14V5a2 2 0 0 1 4 0v9a4 4 0 1 1-4 0zM17 6h3M17 10h3",
  memory: "M6 3h12v18l-6-4l-6 4z",
  checkpoints: "M9 4L4 9l5 5M4 9h10a5.5 5.5 0 0 1 0 11h-3",
  receipts: "M5 3h14v18l-3.5-2l-3.5 2l-3.5-2L5 21zM9 8h6M9 12h6",
  cost: "M4 4v16h16M9 16v-4M14 16V7M19 16v-6",
  config: "M4 7h9M17 7h3M4 17h3M11 17h9M13 4h4v6h-4zM7 14h4v6H7z",
  stop: "M8 3h8l5 5v8l-5 5H8l-5-5V8zM8 12h8",
  menu: "M4 7h16M4 12h16M4 17h16",
  send: "M12 19V5M6 11l6-6l6 6",
  attach: "M20 11l-8.5 8.5a5 5 0 0 1-7-7L13 4a3.4 3.4 0 0 1 4.8 4.8l-8.3 8.3a1.7 1.7 0 0 1-2.4-2.4L14.5 7.3",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  download: "M12 4v11M7 11l5 5l5-5M5 20h14",
  tool: "M5 7l5 5l-5 5M13 17h6",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
