// What the GPUs did over time, as stacked bars and as their figures.

import { roundSteps } from "./bandwidth.js";
import { figure, html, moment, svg } from "./dom.js";

/** @import { Bucket, Usage } from "./types.js" */

const PLOT = { width: 640, height: 260, left: 52, right: 632, top: 32, bottom: 234 };
const MOST_TIMES = 5;
const SUMMARY = "GPUs used, idle, lost and free over time; the figures follow";

/**
 * From the bottom up.
 * @type {{ part: string, name: string, of: (bucket: Bucket) => number }[]}
 */
const PARTS = [
  { part: "used", name: "used", of: (bucket) => bucket.used },
  { part: "idle", name: "held but idle", of: (bucket) => bucket.idle },
  { part: "lost", name: "lost", of: (bucket) => bucket.lost + bucket.unheld.lost },
  { part: "free", name: "free", of: (bucket) => bucket.unheld.idle },
];

/** @param {number} amount */
export const hours = (amount) => {
  const digits = amount >= 100 || amount === 0 ? 0 : amount >= 10 ? 1 : 2;
  return amount.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
};

/** @type {(caption: string, header: string[], rows: string[][], footer?: string[][]) => HTMLElement} */
export function table(caption, header, rows, footer = []) {
  const row = (/** @type {string[]} */ [name, ...cells]) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, name),
      cells.map((cell) => html("td", {}, cell)),
    );
  const headings = header.map((text) => html("th", { scope: "col" }, text));
  return html(
    "div",
    { class: "figures", role: "group", tabindex: 0, "aria-label": caption, "data-key": caption },
    html(
      "table",
      {},
      html("caption", {}, caption),
      html("thead", {}, html("tr", {}, headings)),
      html("tbody", {}, rows.map(row)),
      html("tfoot", {}, footer.map(row)),
    ),
  );
}

/** @param {Usage} usage */
export const historyTable = ({ history }) =>
  table(
    "GPU-hours over time",
    ["from", ...PARTS.map(({ name }) => name)],
    history.map((bucket) => [moment(bucket.start), ...PARTS.map(({ of }) => hours(of(bucket)))]),
  );

/**
 * A bar's height is a mean number of GPUs, so that the shorter buckets at the ends compare with the others.
 * @param {Usage} usage
 */
export function historyChart({ since, until, history }) {
  const means = (/** @type {Bucket} */ bucket) =>
    PARTS.map(({ of }) => (of(bucket) * 3600) / (bucket.end - bucket.start));
  const sum = (/** @type {number[]} */ values) => values.reduce((all, value) => all + value, 0);
  // The counters move in steps, so a sliver of a bucket at either end may hold more than its share.
  const inner = history.length > 2 ? history.slice(1, -1) : history;
  const levels = roundSteps(Math.max(1, ...inner.map((bucket) => sum(means(bucket)))));
  const most = levels[levels.length - 1];
  const { width, height, left, right, top, bottom } = PLOT;
  const x = (/** @type {number} */ time) => left + ((time - since) / (until - since)) * (right - left);
  const y = (/** @type {number} */ gpus) => bottom - Math.min(1, gpus / most) * (bottom - top);

  const bar = (/** @type {Bucket} */ bucket) => {
    const [own, room] = [means(bucket), x(bucket.end) - x(bucket.start)];
    const across = { x: x(bucket.start), width: Math.max(room - 1, room / 2) };
    const words = PARTS.map(({ name }, index) => `${figure(own[index])} ${name}`).join(", ");
    const pieces = PARTS.map(({ part }, index) => {
      const [low, high] = [y(sum(own.slice(0, index))), y(sum(own.slice(0, index + 1)))];
      return svg("rect", { "data-part": part, ...across, y: high, height: low - high });
    });
    return svg("g", { class: "bucket" }, svg("title", {}, `From ${moment(bucket.start)}: ${words}`), pieces);
  };
  /** @type {Intl.DateTimeFormatOptions} */
  const style =
    until - since > 4 * 86_400
      ? { month: "short", day: "numeric" }
      : { weekday: "short", hour: "numeric", minute: "2-digit" };
  const stride = Math.ceil(history.length / MOST_TIMES);
  const times = history.filter((_, index) => index % stride === stride >> 1).map((bucket) => bucket.start);
  const label = (/** @type {number} */ time) => new Date(time * 1000).toLocaleString([], style);

  const plot = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": SUMMARY },
    levels.map((level) => svg("line", { class: "rule", x1: left, x2: right, y1: y(level), y2: y(level) })),
    levels.map((level) => svg("text", { x: left - 8, y: y(level) + 4, "text-anchor": "end" }, figure(level))),
    svg("text", { x: left - 8, y: 14, "text-anchor": "end" }, "GPUs"),
    times.map((time) => svg("text", { x: x(time), y: bottom + 20, "text-anchor": "middle" }, label(time))),
    history.map(bar),
  );
  const keys = PARTS.map(({ part, name }) => html("span", {}, html("i", { "data-part": part }), name));
  return html("figure", { class: "history" }, plot, html("figcaption", { class: "legend" }, keys));
}
