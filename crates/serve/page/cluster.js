// One cluster: its state, and the panels below it.

import { actions } from "./actions.js";
import { ask, repeat } from "./api.js";
import { checksPanel } from "./checks.js";
import { connectPanel } from "./connect.js";
import { empty, html, loading, moment, notice, pill, redraw, tag } from "./dom.js";
import { gpuCount, nodesPanel } from "./nodes.js";
import { progressPanel } from "./progress.js";
import { queuePanel } from "./queue.js";
import { usagePanel } from "./usage.js";

/** @import { Cluster, ClusterNode, Job, Scope } from "./types.js" */

/** @param {Cluster} cluster */
function troubles({ state, stack_detail: detail, operation, error, seen }) {
  const isTroubled = state === "degraded" || state === "failed";
  const stillMatters = state !== "ready" || operation?.kind === "down" || operation?.state === "interrupted";
  const failure = stillMatters && state !== "terminated" ? operation?.error : null;
  const since = seen ? ` This is how it was on ${moment(seen)}.` : "";
  return [
    error && notice({ cause: `The cluster is unreachable.${since}\n${error.cause}`, fix: error.fix }, "unknown"),
    failure && notice(failure, isTroubled ? state : "degraded"),
    isTroubled && failure?.cause !== detail && notice({ cause: detail, fix: "" }, state),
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
 * @param {ClusterNode[]} nodes
 * @param {Job[] | null} jobs
 */
function tiles(nodes, jobs) {
  const [gpus, ready] = [gpuCount(nodes), nodes.filter((node) => node.state === "ready").length];
  const allocated = nodes.flatMap((node) => node.gpus_allocated ?? []);
  const used = allocated.reduce((sum, count) => sum + count, 0);
  const percents = nodes.flatMap((node) => node.gpu_percent ?? []);
  const busy = percents.reduce((sum, percent) => sum + percent, 0) / percents.length;
  const inState = (/** @type {string} */ state) => String(jobs?.filter((job) => job.state === state).length);
  const simulated = nodes.some((node) => node.simulated) ? " simulated" : "";
  return [
    tile("Nodes ready", String(ready), `of ${nodes.length}`, ready / nodes.length),
    allocated.length && gpus
      ? tile("GPUs allocated", used.toLocaleString("en"), `of ${gpus.toLocaleString("en")}${simulated}`, used / gpus)
      : tile("GPUs", gpus.toLocaleString("en"), simulated),
    percents.length
      ? tile("GPU utilisation", `${Math.round(busy)}%`, "", busy / 100)
      : tile("GPU utilisation", "–", "not reported"),
    jobs
      ? tile("Jobs running", inState("running"), `and ${inState("pending")} waiting`)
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
  const [buttons, progress, nodes] = [actions(scope, show), progressPanel(scope), nodesPanel()];
  const [queue, checks, connect] = [queuePanel(scope), checksPanel(scope), connectPanel(scope)];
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
  const view = html("div", { class: "stack" }, head, buttons.refusal, notices, progress.element, standing, gone);

  /** @param {Cluster} cluster */
  function show(cluster) {
    if (scope.signal.aborted) return;
    if (!view.isConnected) main.replaceChildren(view);
    const word =
      cluster.operation?.state === "running" && cluster.operation.kind === "down" ? "terminating" : cluster.state;
    const detail = ["degraded", "failed"].includes(word) ? "" : cluster.stack_detail;
    redraw(state, word, () => [pill(word)]);
    redraw(facts, [cluster.stack, cluster.target, detail], () => [tag(cluster.stack), tag(cluster.target), detail]);
    redraw(notices, { ...cluster, nodes: null, seen: cluster.error && cluster.seen }, () => troubles(cluster));
    redraw(figures, [cluster.nodes, queue.jobs()], () =>
      cluster.nodes.length ? tiles(cluster.nodes, queue.jobs()) : [],
    );
    standing.hidden = cluster.state === "terminated";
    gone.hidden = !standing.hidden;
    for (const part of [buttons, progress, nodes, queue, usage, checks, connect]) part.update(cluster);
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
