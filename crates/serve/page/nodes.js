// A cluster's nodes as a grid. Colour and a sign give the health, and the filled part the use of the GPUs.

import { counted, empty, grouped, html, loading, moment, panel, pill, prose, redraw } from "./dom.js";

/** @import { Cluster, ClusterNode } from "./types.js" */

/** @type {Record<string, string>} */
const SIGNS = { degraded: "!", failed: "×", marked: "?" };
const MOST_LARGE = 16;
const MOST_MEDIUM = 120;

/** @param {Cluster} cluster */
export const gpuCount = ({ gpus, nodes }) => gpus?.total ?? nodes.reduce((sum, node) => sum + node.gpus, 0);

/** @param {ClusterNode} node */
export const isMarked = (node) => node.failed_checks.length > 0;

/**
 * Any other state says more than a failed check.
 * @param {ClusterNode} node
 */
const shownState = (node) => (node.state === "ready" && isMarked(node) ? "marked" : node.state);

/** @param {string} state */
const inWords = (state) => (state === "marked" ? "failed a check" : state);

/** @param {ClusterNode} node */
const use = (node) =>
  node.gpu_percent === null ? (node.gpus_allocated ?? 0) / (node.gpus || 1) : node.gpu_percent / 100;

/** @param {ClusterNode} node */
function gpuText({ gpus, gpus_allocated: allocated, gpu_percent: percent }) {
  const count = allocated === null ? counted(gpus, "GPU") : `${allocated} of ${counted(gpus, "GPU")}`;
  return percent === null ? count : `${count} · ${percent}%`;
}

/** @param {Cluster} cluster */
export function miniature({ nodes, node_count: count }) {
  const states = nodes.length ? nodes.map(shownState) : Array(count).fill("unknown");
  const size = states.length > MOST_MEDIUM ? "5px" : states.length > MOST_LARGE ? "11px" : "22px";
  const dots = states.map((state) => html("i", { "data-state": state }));
  return html("div", { class: "miniature", "--size": size, "aria-hidden": "true" }, dots);
}

/** @param {ClusterNode} node */
function details(node) {
  const gpus = `${gpuText(node)}${node.simulated ? ", simulated" : ""}`;
  const facts = [node.host, node.address, gpus].filter(Boolean).join("  ·  ");
  return [
    html("p", { class: "tags" }, html("b", {}, node.name), pill(node.state), html("span", { class: "muted" }, facts)),
    node.detail && html("pre", {}, prose(node.detail)),
    ...node.failed_checks.map(({ check, detail, deep, time }) =>
      html(
        "p",
        { class: "marked" },
        html("b", {}, `Failed ${check}: `),
        prose(detail),
        html("span", { class: "muted" }, ` · ${deep ? "deep" : "quick"} check, ${moment(time)}`),
      ),
    ),
  ];
}

/**
 * The arrow keys move within the grid, which is a single stop for Tab.
 * @param {HTMLElement} grid
 * @param {KeyboardEvent} event
 */
function move(grid, event) {
  const cells = [...grid.querySelectorAll("button")];
  const columns = cells.filter((cell) => cell.offsetTop === cells[0].offsetTop).length;
  const at = cells.findIndex((cell) => cell === document.activeElement);
  /** @type {Record<string, number>} */
  const steps = {
    ArrowLeft: -1,
    ArrowRight: 1,
    ArrowUp: -columns,
    ArrowDown: columns,
    Home: -at,
    End: cells.length - 1 - at,
  };
  const next = cells[at + steps[event.key]];
  if (!next) return;
  event.preventDefault();
  next.focus();
  next.click();
}

export function nodesPanel() {
  const grid = html("div", { class: "grid", role: "toolbar", "aria-label": "Nodes; the arrow keys choose one" });
  const [legend, chosenNode] = [html("p", { class: "legend" }), html("div", { class: "chosen" })];
  grid.addEventListener("keydown", (event) => move(grid, event));
  /** @type {ClusterNode[]} */
  let nodes = [];
  let picked = "";

  /** @type {(node: ClusterNode, index: number, isChosen: boolean) => HTMLElement} */
  function cell(node, index, isChosen) {
    const state = shownState(node);
    const label = `${node.name}: ${node.state}, ${isMarked(node) ? "failed a check, " : ""}${gpuText(node)}`;
    const choose = () => {
      picked = node.name;
      draw();
    };
    const look = { "data-key": node.name, "data-state": state, "--share": use(node), title: label };
    const access = { "aria-label": label, "aria-pressed": String(isChosen), tabindex: isChosen ? 0 : -1 };
    const large = () => [
      html("b", {}, node.name),
      html("span", {}, state === "ready" ? gpuText(node) : inWords(state)),
    ];
    const number = node.name.match(/\d+$/)?.[0].slice(-3) ?? String(index);
    const text = nodes.length <= MOST_LARGE ? large() : [SIGNS[state] ?? (nodes.length <= MOST_MEDIUM && number)];
    return html("button", { ...look, ...access, click: choose }, text);
  }

  function draw() {
    const troubled = nodes.find((node) => node.state in SIGNS) ?? nodes.find(isMarked);
    const chosen = nodes.find((node) => node.name === picked) ?? troubled ?? nodes[0];
    grid.dataset.size = nodes.length <= MOST_LARGE ? "large" : nodes.length <= MOST_MEDIUM ? "medium" : "small";
    redraw(grid, [nodes, chosen], () => nodes.map((node, index) => cell(node, index, node === chosen)));
    redraw(chosenNode, chosen, () => details(chosen));
    const counts = [...grouped(nodes, shownState)].map(([state, own]) => ({ state, count: own.length }));
    redraw(legend, counts, () => [
      ...counts.map(({ state, count }) =>
        html("span", {}, html("i", { "data-state": state }), `${count} ${inWords(state)}`),
      ),
      html("span", {}, html("i", { class: "half", "data-state": "ready" }), "GPU use"),
    ]);
  }

  const [some, none] = [html("div", {}, grid, chosenNode), html("div")];
  return {
    element: panel("nodes", "Nodes", legend, some, none),
    /** @param {Cluster} cluster */
    update(cluster) {
      nodes = cluster.nodes;
      some.hidden = legend.hidden = nodes.length === 0;
      none.hidden = !some.hidden;
      if (nodes.length) return draw();
      const isAwaited = cluster.state !== "failed" && !cluster.error && !cluster.seen;
      redraw(none, [isAwaited, cluster.node_count], () => [
        isAwaited
          ? loading(`Waiting for ${counted(cluster.node_count, "node")}…`)
          : empty("No nodes to show", "None has answered."),
      ]);
    },
  };
}
