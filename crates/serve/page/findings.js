// One check's report: the verdict, what fell short, and the charts.

import { bandwidthCharts } from "./bandwidth.js";
import { abridged, counted, html, moment, pill, prose, tag } from "./dom.js";
import { heatMaps } from "./heatmap.js";

/** @import { CheckResult, Report } from "./types.js" */

const WORST_FIRST = ["fail", "unknown", "warn"];

/** @param {CheckResult} result */
function resultRow({ verdict, check, nodes, detail, fix, simulated }) {
  const where = html("span", { class: "muted", title: nodes.join(", ") }, abridged(nodes));
  return html(
    "li",
    {},
    pill(verdict),
    html(
      "div",
      {},
      html("p", { class: "tags" }, html("b", {}, check), where, simulated && tag("simulated")),
      html("p", {}, prose(detail)),
      fix && html("p", { class: "muted" }, "Fix: ", prose(fix)),
    ),
  );
}

/** @type {(report: Report, title: string, time: number) => HTMLElement} */
export function reportView(report, title, time) {
  const only = report.only ?? [];
  const short = WORST_FIRST.flatMap((verdict) => report.results.filter((result) => result.verdict === verdict));
  const passed = report.results.filter((result) => result.verdict === "pass");
  const charts = [...bandwidthCharts(report), ...heatMaps(report.pairs)];
  const suspects = report.suspects.length > 0 && html("b", {}, `Suspects: ${report.suspects.join(", ")}`);
  const passes = html("ul", { class: "results" }, passed.map(resultRow));
  return html(
    "div",
    { class: "stack report" },
    html(
      "p",
      { class: "tags" },
      pill(report.verdict),
      only.length > 0 && html("b", {}, `For ${abridged(only)} only`),
      suspects,
      html("span", { class: "muted" }, `${title}, ${moment(time)}`),
    ),
    charts.length > 0 && html("div", { class: "charts" }, charts),
    short.length > 0 && html("ul", { class: "results" }, short.map(resultRow)),
    passed.length > 0 && html("details", {}, html("summary", {}, `${counted(passed.length, "result")} passed`), passes),
  );
}
