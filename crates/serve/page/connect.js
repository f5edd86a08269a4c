// Commands that reach the cluster, ready to copy.

import { html, panel, redraw } from "./dom.js";

/** @import { Cluster, Scope } from "./types.js" */

/** @param {Cluster} cluster */
const isBareKubernetes = ({ stack, target }) => stack === "none" && !["ssh", "sandbox", "slurm"].includes(target);

/** @type {(cluster: Cluster, line: string, options?: string) => string} */
export function runCommand(cluster, line, options = "") {
  const image = cluster.stack === "kubernetes" || isBareKubernetes(cluster) ? " --image python:3" : "";
  return `inspan run ${cluster.name}${image}${options} -- ${line}`;
}

/** @param {Cluster} cluster */
function commands(cluster) {
  const { name, stack, target } = cluster;
  const isMachines = target === "ssh" || target === "sandbox";
  const tunnel = stack === "kubernetes" ? ` && inspan tunnel ${name}` : "";
  const hasKubernetes = stack === "kubernetes" || (!isMachines && target !== "slurm");
  return [
    ...(isBareKubernetes(cluster) ? [] : [["Shell", `inspan ssh ${name}`]]),
    ["Run a job", runCommand(cluster, "python train.py", " --workdir .")],
    ...(stack === "ray" ? [["Ray dashboard", `inspan tunnel ${name}`]] : []),
    ...(hasKubernetes ? [["kubectl", `inspan kubeconfig ${name} -o ${name}.kubeconfig${tunnel}`]] : []),
    ...(isMachines ? [["Your own SSH", `inspan ssh-config ${name} > ${name}.ssh_config`]] : []),
    ["Report for a provider", `inspan check ${name} --deep --report ${name}.html`],
  ];
}

/** @param {string[]} entry */
function row([purpose, command]) {
  const code = html("code", {}, command);
  async function copy() {
    try {
      await navigator.clipboard.writeText(command);
      button.textContent = "Copied";
    } catch {
      // Plain HTTP beyond loopback has no clipboard.
      getSelection()?.selectAllChildren(code);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }
  const button = html(
    "button",
    { class: "quiet", title: `Copy: ${purpose}`, "aria-live": "polite", click: copy },
    "Copy",
  );
  return html("li", {}, html("span", { class: "muted" }, purpose), html("div", {}, code, button));
}

/** @param {Scope} scope */
export function connectPanel(scope) {
  const list = html("ul", { class: "commands", "aria-label": `Commands for ${scope.name}` });
  return {
    element: panel("connect", "Connect", null, list),
    /** @param {Cluster} cluster */
    update: (cluster) => redraw(list, commands(cluster), () => commands(cluster).map(row)),
  };
}
