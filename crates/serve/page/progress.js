// The steps of `up` and `down` as they happen, whoever started them.

import { abridged, html, notice, panel, prose, redraw } from "./dom.js";

/** @import { Cluster, HistoryEvent, Scope } from "./types.js" */
/** @typedef {{ name: string, total: number, started: number, done: number, failed: string[] }} Step */

/** @param {Step} step */
function row({ name, total, started, done, failed }) {
  const state = failed.length ? "failed" : done >= total ? "ready" : started ? "installing" : "pending";
  return html(
    "li",
    { "data-state": state },
    html("span", { title: name }, name),
    html("span", { class: "muted" }, failed.length ? `failed on ${abridged(failed)}` : `${done}/${total}`),
    html("div", { class: "meter", "--share": done / total }),
  );
}

/** @param {Scope} scope */
export function progressPanel(scope) {
  const [summary, body] = [html("span", { class: "muted" }), html("div", { class: "stack" })];
  const element = panel("progress", "Progress", summary, body);
  /** @type {Step[]} */
  let steps = [];
  /** @type {string[]} */
  let warnings = [];
  let [stage, isDrawPending, lastId] = ["", false, ""];
  /** @type {EventSource | undefined} */
  let source;

  /** @param {HistoryEvent} event */
  function take({ event, text = "", node = "", resource, resources = [] }) {
    const step = steps.find((own) => own.name === resource);
    if (event === "began") [steps, warnings, stage] = [[], [], "Starting"];
    else if (event === "stage") stage = text;
    else if (event === "note") stage = `${node}: ${text}`;
    else if (event === "warning") warnings = [...warnings.slice(-4), text];
    else if (event === "ended") stage = "";
    else if (event === "planned")
      steps = resources.map(([name, total]) => ({ name, total, started: 0, done: 0, failed: [] }));
    else if (step && event === "started") [step.started, stage] = [step.started + 1, ""];
    else if (step && event === "finished") step.done += 1;
    else if (step && event === "failed") step.failed.push(node);
  }

  function draw() {
    isDrawPending = false;
    const sum = (/** @type {"done" | "total"} */ key) => steps.reduce((all, step) => all + step[key], 0);
    summary.textContent = steps.length ? `${sum("done")} of ${sum("total")} steps` : "";
    redraw(body, [steps, warnings, stage], () => [
      steps.length > 0 && html("div", { class: "meter", "--share": sum("done") / sum("total") }),
      stage && html("p", { class: "muted" }, prose(stage)),
      steps.length > 0 && html("ul", { class: "steps" }, steps.map(row)),
      ...warnings.map((cause) => notice({ cause, fix: "" }, "degraded")),
    ]);
  }

  function stop() {
    source?.close();
    source = undefined;
  }

  function listen() {
    source = new EventSource(`${scope.path}/events${lastId && `?after=${lastId}`}`);
    source.addEventListener("message", (message) => {
      lastId = message.lastEventId;
      take(JSON.parse(message.data));
      if (!isDrawPending) setTimeout(draw, 100);
      isDrawPending = true;
    });
  }

  // A browser has six connections for a server, so only a visible tab with work to show holds one.
  document.addEventListener("visibilitychange", stop, { signal: scope.signal });
  scope.signal.addEventListener("abort", stop);
  return {
    element,
    /** @param {Cluster} cluster */
    update({ state, operation, busy }) {
      const isAtWork = state === "provisioning" || state === "installing" || busy;
      const fellShort = (state === "degraded" || state === "failed") && Boolean(operation?.error);
      if (!isAtWork && !fellShort) stop();
      else if (!source || source.readyState === EventSource.CLOSED) listen();
      element.hidden = !isAtWork && !(fellShort && steps.length);
    },
  };
}
