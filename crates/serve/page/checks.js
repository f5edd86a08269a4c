// The latest health checks, and the buttons that start one.

import { ask, repeat } from "./api.js";
import { empty, html, loading, notice, panel, redraw } from "./dom.js";
import { reportView } from "./findings.js";
import { refusalPlace } from "./refusal.js";

/** @import { Checks, Cluster, Scope } from "./types.js" */

/** @param {Scope} scope */
export function checksPanel(scope) {
  const [buttons, refusal] = [html("div", { class: "buttons" }), refusalPlace()];
  const [work, reports] = [html("div"), html("div", { class: "stack" }, loading("Loading…"))];
  let [isUp, isRunning] = [false, false];

  /** @param {boolean} deep */
  async function start(deep) {
    refusal.show(await ask("POST", `${scope.path}/checks?deep=${deep}`));
    await refresh();
  }

  function drawButtons() {
    const disabled = !isUp || isRunning;
    const title = "Also loads the links and runs collectives, on the nodes that have no job";
    redraw(buttons, disabled, () => [
      scope.mayChange && html("button", { "data-key": "quick", disabled, click: () => start(false) }, "Check"),
      scope.mayChange &&
        html("button", { "data-key": "deep", disabled, title, click: () => start(true) }, "Deep check"),
    ]);
  }

  async function refresh() {
    const answer = await ask("GET", `${scope.path}/checks`);
    if (!answer.ok) return answer.status ? redraw(reports, answer, () => [notice(answer.trouble)]) : undefined;
    const { checks, partial, operation } = /** @type {Checks} */ (answer.value);
    isRunning = operation?.state === "running";
    drawButtons();
    const isOutdated = checks.some((check) => check.time > (operation?.ended ?? Infinity));
    redraw(work, [operation, isOutdated], () => [
      isRunning && loading(operation?.stage ?? "Checking…"),
      !isOutdated && operation?.error && notice(operation.error, "unknown"),
    ]);
    // A deep check includes a quick one, so only a newer quick one adds anything.
    const shown = [...(checks[0]?.deep ? checks.slice(0, 1) : checks), ...partial];
    redraw(reports, [shown, isRunning && !shown.length], () =>
      shown.length || isRunning
        ? shown.map(({ report, deep, time }) => reportView(report, deep ? "Deep check" : "Quick check", time))
        : [
            empty(
              "Not checked yet",
              "A check looks at every node. A deep one also measures each link, and draws the charts.",
            ),
          ],
    );
  }

  repeat(scope.signal, 3000, refresh);
  return {
    element: panel("checks", "Health", buttons, html("div", { class: "stack" }, refusal.element, work, reports)),
    /** @param {Cluster} cluster */
    update(cluster) {
      isUp = !cluster.busy && (cluster.state === "ready" || cluster.state === "degraded");
      refusal.update(cluster);
      drawButtons();
    },
  };
}
