// A job's log as it grows, with the diagnosis once it has failed.

import { ask, repeat } from "./api.js";
import { openDialog } from "./dialog.js";
import { abridged, empty, html, loading, notice, pill, prose, redraw } from "./dom.js";
import { screen } from "./screen.js";

/** @import { Finding, Job, Log, Scope } from "./types.js" */

/** @param {string} word For a shell, which would take the brackets of a range for a pattern. */
const quoted = (word) => (/^[\w.+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** @param {Finding} finding */
function diagnosis({ cause, confidence, details, candidates, fix, nodes, evidence }) {
  const lines = evidence.map(({ line, text }) => `${line}: ${text}`).join("\n");
  const where = nodes.length ? ` (${abridged(nodes)})` : "";
  const listed = candidates.map(({ cause, check }) => html("li", {}, prose(`${cause} Check: ${check}`)));
  return notice({ cause: cause + where, fix }, "failed", [
    html("p", {}, prose([...details, `Confidence: ${confidence}.`].join(" "))),
    listed.length > 0 && html("ol", {}, listed),
    lines && html("pre", {}, lines),
  ]);
}

/**
 * @param {Scope} scope
 * @param {Job} job
 */
export function openLog(scope, job) {
  const state = html("span", {}, pill(job.state));
  const notes = html("div", { id: "diagnosis", class: "stack" }, loading("Reading the log…"));
  const output = html("pre", { id: "log", class: "log", tabindex: 0, "aria-label": "The log", hidden: true });
  const close = html("button", { click: () => dialog.close() }, "Close");
  const head = html("header", {}, html("h2", {}, `Job ${job.id}: ${job.name}`), state, close);
  const dialog = openDialog(scope, `The log of job ${job.id}`, html("div", { class: "stack" }, head, notes, output));
  dialog.classList.add("wide");
  const following = new AbortController();
  dialog.addEventListener("close", () => following.abort());
  const print = screen(output);
  const whole = html("code", {}, `inspan logs ${scope.name} ${quoted(job.id)}`);
  let [offset, isWhole] = [0, true];

  /** @param {string} text */
  function append(text) {
    const isAtEnd = output.scrollTop + output.clientHeight >= output.scrollHeight - 8;
    output.hidden = false;
    print(text);
    if (isAtEnd) output.scrollTop = output.scrollHeight;
  }

  repeat(following.signal, 1000, async () => {
    const answer = await ask("GET", `${scope.path}/jobs/${encodeURIComponent(job.id)}/logs?offset=${offset}`);
    if (!answer.ok) return redraw(notes, answer, () => [notice(answer.trouble, "unknown")]);
    const log = /** @type {Log} */ (answer.value);
    // The server reads a log anew after a pause, and may not have caught up with this page.
    if (log.offset < offset) return;
    const hasGap = log.start > offset;
    if (hasGap) append(`${offset ? "\n" : ""}[…]\n`);
    if (log.text) append(log.text);
    isWhole &&= !hasGap;
    offset = log.offset;
    redraw(state, log.job.state, () => [pill(log.job.state)]);
    redraw(notes, [log.findings, log.error, log.complete, log.job.detail, offset > 0, isWhole], () => [
      log.error && notice(log.error, "unknown"),
      ...log.findings.map(diagnosis),
      !isWhole && html("p", { class: "muted" }, "Some of it is left out here. For all of it: ", whole),
      offset === 0 && empty(log.complete ? "It printed nothing" : "No output yet", log.job.detail),
    ]);
    if (log.complete) following.abort();
  });
}
