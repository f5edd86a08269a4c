// All clusters at a glance.

import { ask, repeat } from "./api.js";
import { abridged, counted, empty, html, loading, notice, pill, prose, redraw, tag } from "./dom.js";
import { gpuCount, isMarked, miniature } from "./nodes.js";

/** @import { Cluster } from "./types.js" */

/** Those that need someone come first. */
const ORDER = ["failed", "degraded", "marked", "installing", "provisioning", "ready"];

/** @param {Cluster} cluster */
const rank = ({ state, nodes }) => ORDER.indexOf(state === "ready" && nodes.some(isMarked) ? "marked" : state);

/** @param {Cluster} cluster */
function card(cluster) {
  const { name, nodes, node_count: wanted } = cluster;
  const ready = nodes.filter((node) => node.state === "ready").length;
  const marked = nodes.filter(isMarked).map((node) => node.name);
  const [gpus, free] = [counted(gpuCount(cluster), "GPU"), cluster.gpus?.total ? cluster.gpus.free : null];
  const supply = free === null ? gpus : `${free.toLocaleString("en")} of ${gpus} free`;
  return html(
    "a",
    { class: "panel card", href: `#/clusters/${name}`, "data-key": name },
    html("header", {}, html("h2", {}, name), pill(cluster.state)),
    html("div", { class: "tags" }, tag(cluster.stack), tag(cluster.target), cluster.error && tag("not answering")),
    miniature(cluster),
    marked.length > 0 && html("p", { class: "marked" }, `${abridged(marked)} failed a check`),
    html("p", { class: "detail muted" }, prose(cluster.stack_detail)),
    html(
      "footer",
      {},
      html("span", {}, nodes.length ? `${ready} of ${counted(nodes.length, "node")} ready` : counted(wanted, "node")),
      nodes.length > 0 && html("span", {}, supply, nodes.some((node) => node.simulated) && ", simulated"),
    ),
  );
}

/** @param {Cluster[]} clusters */
function summary(clusters) {
  const nodes = clusters.reduce((sum, cluster) => sum + cluster.node_count, 0);
  const gpus = clusters.reduce((sum, cluster) => sum + gpuCount(cluster), 0);
  const troubled = clusters.filter((cluster) => rank(cluster) < ORDER.indexOf("installing")).length;
  const parts = [counted(clusters.length, "cluster"), counted(nodes, "node"), counted(gpus, "GPU")];
  return [...parts, ...(troubled ? [`${troubled} in trouble`] : [])].join(" · ");
}

/**
 * @param {HTMLElement} main
 * @param {AbortSignal} signal
 */
export function showOverview(main, signal) {
  const body = html("div", {}, loading("Loading the clusters…"));
  main.replaceChildren(html("h1", {}, "Clusters"), body);
  repeat(signal, 2000, async () => {
    const answer = await ask("GET", "/clusters");
    if (!answer.ok) return answer.status ? redraw(body, answer, () => [notice(answer.trouble)]) : undefined;
    /** @type {Cluster[]} */
    const clusters = answer.value.clusters.map((/** @type {Cluster} */ cluster) => ({ ...cluster, seen: null }));
    clusters.sort((one, other) => rank(one) - rank(other));
    const first = "Try one on this machine: `inspan init && inspan up cluster.yaml`";
    redraw(body, clusters, () =>
      clusters.length
        ? [html("p", { class: "muted lead" }, summary(clusters)), html("div", { class: "cards" }, clusters.map(card))]
        : [html("div", { class: "panel lead" }, empty("No clusters yet", first))],
    );
  });
}
