// Line icons on a grid of 24.

import { html } from "./ui.js";

const PATHS = {
  attach: "M19 11l-7.5 7.5a4.6 4.6 0 0 1-6.5-6.5l8-8a3.1 3.1 0 0 1 4.4 4.4l-8 8a1.5 1.5 0 0 1-2.1-2.1L14.5 7",
  chart: "M5 20v-8M12 20V4M19 20V9",
  chat: "M4 5h16v11H10l-4 4v-4H4z",
  check: "M5 12.5l4.5 4.5L19 7.5",
  chevron: "M9 6l6 6-6 6",
  copy: "M9 9h11v11H9zM15 5V4H4v11h1",
  cross: "M6 6l12 12M18 6L6 18",
  circle: "M12 6a6 6 0 1 0 0 12a6 6 0 0 0 0-12z",
  dash: "M6 12h12",
  doubt: "M12 5v9M12 18.5v.5",
  down: "M12 5v14M6 13l6 6 6-6",
  download: "M12 4v11M7 10l5 5 5-5M5 20h14",
  edit: "M4 20l1-5L16 4l4 4L9 19zM13.5 6.5l4 4",
  folder: "M3 6h6l2 2.5h10V19H3z",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  list: "M4 6h16M4 12h16M4 18h10",
  memory: "M6 4h12v16l-6-4-6 4z",
  plus: "M12 5v14M5 12h14",
  redo: "M15 5l5 5-5 5M20 10H9a4.5 4.5 0 0 0 0 9h3",
  retry: "M20 5v5h-5M19.5 10A8 8 0 1 0 19 16",
  search: "M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0zM15.5 15.5L20 20",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7 7h10v10H7z",
  theme: "M20 12a8 8 0 1 1-16 0 8 8 0 0 1 16 0zM12 4v16M12 9l5.5-2.5M12 13.5l7.5-3.5M12 18l7.5-3.5",
  trash: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13",
  undo: "M9 5L4 10l5 5M4 10h11a4.5 4.5 0 0 1 0 9h-3",
};

export const Icon = ({ name }) =>
  html`<svg class="icon" data-name=${name} viewBox="0 0 24 24" aria-hidden="true"><path d=${PATHS[name]} /></svg>`;

export const IconButton = ({ icon, label, ...more }) =>
  html`<button type="button" class="quiet square" aria-label=${label} title=${label} ...${more}>
    <${Icon} name=${icon} />
  </button>`;
