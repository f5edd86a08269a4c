// One cluster: its state, and the panels below it.

import { actions } from "./actions.js";
import { ask, repeat } from "./api.js";
import { checksPanel } from "./checks.js";
import { connectPanel } from "./connect.js";
import { empty, html, loading, moment, notice, pill, prose, redraw, tag } from "./dom.js";
import { countIn } from "./jobs.js";
import { gpuCount, nodesPanel } from "./nodes.js";
import { progressPanel } from "./progress.js";
import { queuePanel } from "./queue.js";
import { usagePanel } from "./usage.js";

/** @import { Cluster, Job, Scope } from "./types.js" */

/** @param {Cluster} cluster */
function troubles({ state, stack_detail: detail, operation, error, seen }) {
  const isTroubled = state === "degraded" || state === "failed";
  const since = seen ? ` This is how it was on ${moment(seen)}.` : "";
  return [
    error && notice({ cause: `The cluster is unreachable.${since}\n${error.cause}`, fix: error.fix }, "unknown"),
    isTroubled && operation?.error?.cause !== detail && notice({ cause: detail, fix: "" }, state),
  ];
}

/** @type {(label: string, value: string, rest: string, share?: number) => HTMLElement} */
const tile = (label, value, rest, share) =>
  html(
    "div",
    { class: "panel tile" },
    html("span", { class: "muted" }, label),
    html("p", {}, html("b", {}, value), html("span", { class: "muted" }, ` ${rest}`)),
    share !== undefined && html("div", { class: "meter", "--share": share }),
  );

/**
 * @param {Cluster} cluster
 * @param {Job[] | null} jobs
 */
function tiles(cluster, jobs) {
  const { nodes } = cluster;
  const [gpus, free] = [gpuCount(cluster), cluster.gpus?.free ?? null];
  const ready = nodes.filter((node) => node.state === "ready").length;
  const percents = nodes.flatMap((node) => node.gpu_percent ?? []);
  const busy = percents.reduce((sum, percent) => sum + percent, 0) / percents.length;
  const simulated = nodes.some((node) => node.simulated) ? " simulated" : "";
  return [
    tile("Nodes ready", String(ready), `of ${nodes.length}`, ready / nodes.length),
    free !== null && gpus
      ? tile("GPUs free", free.toLocaleString("en"), `of ${gpus.toLocaleString("en")}${simulated}`, free / gpus)
      : tile("GPUs", gpus.toLocaleString("en"), simulated),
    percents.length
      ? tile("GPU utilisation", `${Math.round(busy)}%`, "", busy / 100)
      : tile("GPU utilisation", "–", "not reported"),
    jobs
      ? tile("Jobs running", String(countIn(jobs, "running")), `and ${countIn(jobs, "pending")} waiting`)
      : tile("Jobs running", "–", ""),
  ];
}

/**
 * @param {HTMLElement} main
 * @param {Scope} scope
 */
export function showCluster(main, scope) {
  const [state, facts] = [html("span", { id: "state", role: "status" }), html("p", { class: "tags muted" })];
  const [notices, figures] = [html("div", { id: "troubles", class: "stack" }), html("div", { class: "tiles" })];
  const [queue, checks, connect] = [queuePanel(scope), checksPanel(scope), connectPanel(scope)];
  const [buttons, progress, nodes] = [actions(scope, show, queue.jobs), progressPanel(scope), nodesPanel()];
  const usage = usagePanel(scope);
  const standing = html(
    "div",
    { class: "stack" },
    figures,
    html("div", { class: "columns" }, nodes.element, queue.element),
    usage.element,
    checks.element,
    connect.element,
  );
  const gone = html(
    "div",
    { class: "panel" },
    empty("This cluster was taken down", html("a", { href: "#/" }, "All clusters")),
  );
  const title = html("div", {}, html("div", { class: "title" }, html("h1", {}, scope.name), state), facts);
  const head = html("div", { class: "head" }, title, buttons.element);
  const view = html("div", { class: "stack" }, head, buttons.notices, notices, progress.element, standing, gone);

  /** @param {Cluster} cluster */
  function show(cluster) {
    if (scope.signal.aborted) return;
    if (!view.isConnected) main.replaceChildren(view);
    const word =
      cluster.operation?.state === "running" && cluster.operation.kind === "down" ? "terminating" : cluster.state;
    const detail = ["degraded", "failed"].includes(word) ? "" : cluster.stack_detail;
    redraw(state, word, () => [pill(word)]);
    redraw(facts, [cluster.stack, cluster.target, detail], () => [
      tag(cluster.stack),
      tag(cluster.target),
      html("span", {}, prose(detail)),
    ]);
    redraw(notices, { ...cluster, nodes: null, seen: cluster.error && cluster.seen }, () => troubles(cluster));
    redraw(figures, [cluster.nodes, cluster.gpus, queue.jobs()], () =>
      cluster.nodes.length ? tiles(cluster, queue.jobs()) : [],
    );
    standing.hidden = cluster.state === "terminated";
    gone.hidden = !standing.hidden;
    for (const part of [queue, buttons, progress, nodes, usage, checks, connect]) part.update(cluster);
  }

  main.replaceChildren(loading(`Asking ${scope.name}…`));
  repeat(scope.signal, 1000, async () => {
    const answer = await ask("GET", scope.path);
    if (answer.ok) show(answer.value);
    else if (answer.status && !scope.signal.aborted) {
      main.replaceChildren(empty(answer.trouble.cause, html("a", { href: "#/" }, "All clusters")));
    }
  });
}
