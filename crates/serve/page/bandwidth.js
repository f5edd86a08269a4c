// Bus bandwidth against message size, with the floor that the largest messages should reach.

import { abridged, counted, figure, grouped, html, svg, tag } from "./dom.js";

/** @import { CheckResult, Point, Report, Series } from "./types.js" */
/** @typedef {Series & { result: CheckResult | undefined }} Curve */

const PLOT = { width: 480, height: 290, left: 46, right: 464, top: 24, bottom: 246 };
/** With more curves than this, only those that fall short get dots and a name. */
const MOST_NAMED = 4;

/** @param {number} bytes */
function size(bytes) {
  const step = Math.min(3, Math.floor(Math.log2(bytes) / 10));
  return `${figure(bytes / 1024 ** step)} ${["B", "KiB", "MiB", "GiB"][step]}`;
}

/**
 * Round values from zero to above `most`.
 * @param {number} most
 */
export function roundSteps(most) {
  const power = 10 ** Math.floor(Math.log10(most / 5));
  const step = power * ([1, 2, 5].find((factor) => power * factor * 5 >= most) ?? 10);
  return Array.from({ length: Math.floor(most / step) + 2 }, (_, index) => index * step);
}

/** @param {Curve} curve */
const fallsShort = (curve) => curve.result?.verdict === "fail";

/** @type {(check: string, curves: Curve[]) => HTMLElement} */
function bandwidthChart(check, curves) {
  const points = curves.flatMap((curve) => curve.points);
  const floors = [...new Set(curves.flatMap(({ result }) => (result?.unit === "GB/s" && result.expected) || []))];
  const levels = roundSteps(Math.max(0.001, ...floors, ...points.map((point) => point.bus_bandwidth)));
  const powers = points.map((point) => Math.log2(point.bytes));
  const first = Math.floor(Math.min(...powers));
  const last = Math.max(first + 1, Math.ceil(Math.max(...powers)));
  const { width, height, left, right, top, bottom } = PLOT;
  const x = (/** @type {number} */ bytes) => left + ((Math.log2(bytes) - first) / (last - first)) * (right - left);
  const y = (/** @type {number} */ value) => bottom - (value / levels[levels.length - 1]) * (bottom - top);
  const stride = Math.ceil((last - first) / 6);
  const sizes = Array.from(
    { length: Math.floor((last - first) / stride) + 1 },
    (_, index) => 2 ** (last - index * stride),
  );
  const across = (/** @type {number} */ value) => ({ x1: left, x2: right, y1: y(value), y2: y(value) });

  const isNamed = (/** @type {Curve} */ curve) => curves.length <= MOST_NAMED || fallsShort(curve);
  const name = (/** @type {Curve} */ curve) => abridged(curve.nodes) || "the run";
  const colour = (/** @type {Curve} */ curve) =>
    fallsShort(curve) ? "short" : isNamed(curve) ? curves.indexOf(curve) : "many";
  /** @type {(curve: Curve, point: Point) => SVGElement} */
  const dot = (curve, { bytes, bus_bandwidth: value }) =>
    svg(
      "circle",
      { cx: x(bytes), cy: y(value), r: 2.5 },
      svg("title", {}, `${name(curve)}: ${figure(value)} GB/s at ${size(bytes)}`),
    );
  const line = (/** @type {Curve} */ curve) =>
    svg(
      "g",
      { class: "curve", "data-colour": colour(curve) },
      svg("polyline", { points: curve.points.map((point) => `${x(point.bytes)},${y(point.bus_bandwidth)}`).join(" ") }),
      isNamed(curve) ? curve.points.map((point) => dot(curve, point)) : [],
    );
  const key = (/** @type {Curve} */ curve) => {
    const text = `${name(curve)}: ${figure(curve.points[curve.points.length - 1].bus_bandwidth)} GB/s`;
    return html("span", {}, html("i", { "data-colour": colour(curve) }), text, fallsShort(curve) && ", fails");
  };

  const others = curves.filter((curve) => !isNamed(curve));
  const plot = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `Bus bandwidth of ${check} by message size` },
    levels.map((level) => svg("line", { class: "rule", ...across(level) })),
    levels.map((level) => svg("text", { x: left - 8, y: y(level) + 4, "text-anchor": "end" }, figure(level))),
    sizes.map((bytes) =>
      svg("text", { x: Math.min(x(bytes), width - 24), y: bottom + 18, "text-anchor": "middle" }, size(bytes)),
    ),
    svg("text", { x: left - 8, y: 10, "text-anchor": "end" }, "GB/s"),
    svg("text", { x: (left + right) / 2, y: height - 4, "text-anchor": "middle" }, "message size"),
    [...others, ...curves.filter(isNamed)].map(line),
    floors.map((floor) => svg("line", { class: "floor", ...across(floor) })),
    floors
      .slice(0, 1)
      .map((floor) => svg("text", { class: "floor", x: left + 6, y: y(floor) - 6 }, `floor ${figure(floor)} GB/s`)),
  );
  return html(
    "figure",
    { class: "bandwidth" },
    html(
      "figcaption",
      { class: "tags" },
      html("b", {}, "Bus bandwidth"),
      tag(check),
      curves[0].simulated && tag("simulated"),
    ),
    plot,
    html(
      "p",
      { class: "legend" },
      curves.filter(isNamed).slice(0, 8).map(key),
      others.length > 0 && html("span", {}, html("i", { "data-colour": "many" }), counted(others.length, "other run")),
      floors.length === 0 && html("span", {}, "no floor is known for this test"),
    ),
  );
}

/** @param {Report} report */
export function bandwidthCharts({ series, results }) {
  const drawable = series.filter((own) => own.points.length);
  return [...grouped(drawable, (own) => own.check)].map(([check, runs]) => {
    const judged = results.filter((result) => result.check === check);
    // A saved log may hold several runs on the same nodes, which only their figures tell apart.
    const resultOf = (/** @type {Series} */ run) => {
      const covering = judged.filter((result) => run.nodes.every((node) => result.nodes.includes(node)));
      const same = covering.find((result) => run.points.some((point) => point.bus_bandwidth === result.measured));
      return same ?? covering[0] ?? (runs.length === 1 ? judged[0] : undefined);
    };
    return bandwidthChart(
      check,
      runs.map((run) => ({ ...run, result: resultOf(run) })),
    );
  });
}
