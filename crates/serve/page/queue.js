// The live queue, and the jobs that have left it.

import { ask, repeat } from "./api.js";
import { confirmed } from "./actions.js";
import { empty, html, loading, moment, notice, panel, pill, redraw } from "./dom.js";
import { openLog } from "./log.js";

/** @import { Cluster, Job, Jobs, Scope, Trouble } from "./types.js" */

const MOST_QUEUED = 200;
const MOST_FINISHED = 20;

/** @param {Job} job */
const isQueued = (job) => job.state === "pending" || job.state === "running";

/** @param {Scope} scope */
export function queuePanel(scope) {
  const [live, body] = [html("span", { class: "live", hidden: true }, "live"), html("div", { class: "stack jobs" })];
  /** @type {Job[] | null} */
  let jobs = null;
  /** @type {Trouble | null} */
  let trouble = null;
  let state = "";
  const hasQueue = () => state === "ready" || state === "degraded";

  /** @param {Job} job */
  async function cancel(job) {
    const send = () => ask("POST", `${scope.path}/jobs/${encodeURIComponent(job.id)}/cancel`);
    await confirmed(scope, `Cancel job ${job.id}?`, "Cancel the job", send, [
      html("p", {}, `This ends “${job.name}”.`),
    ]);
  }

  /** @param {Job} job */
  function row(job) {
    const open = {
      class: "link",
      "data-key": `log ${job.id}`,
      title: "Show its log",
      click: () => openLog(scope, job),
    };
    const end = {
      class: "quiet",
      "data-key": `cancel ${job.id}`,
      "aria-label": `Cancel job ${job.id}`,
      click: () => cancel(job),
    };
    const detail = job.detail || (job.exit_code ? `exit code ${job.exit_code}` : "");
    return html(
      "li",
      {},
      html("span", { class: "id muted", title: job.id }, job.id),
      html(
        "span",
        { class: "name" },
        html("button", open, job.name || job.id),
        detail && html("small", { class: "muted" }, detail),
      ),
      pill(job.state),
      scope.mayChange && isQueued(job) && html("button", end, "Cancel"),
    );
  }

  /** @param {Job[]} all */
  function lists(all) {
    const queued = ["running", "pending"].flatMap((own) => all.filter((job) => job.state === own));
    const finished = all
      .filter((job) => !isQueued(job))
      .sort((one, other) => (one.ended ?? 0) - (other.ended ?? 0))
      .slice(-MOST_FINISHED)
      .reverse();
    const hint = html("code", {}, `inspan run ${scope.name} -- CMD`);
    return [
      queued.length
        ? html("ul", { id: "queued" }, queued.slice(0, MOST_QUEUED).map(row))
        : empty("The queue is empty", hint),
      queued.length > MOST_QUEUED && html("p", { class: "muted" }, `and ${queued.length - MOST_QUEUED} more`),
      finished.length > 0 &&
        html("div", {}, html("h3", {}, "Finished"), html("ul", { id: "finished" }, finished.map(row))),
    ];
  }

  function draw() {
    live.hidden = !hasQueue() || !jobs || Boolean(trouble);
    redraw(body, [state, jobs, trouble], () => {
      if (!hasQueue()) return [empty("No queue", `The cluster is ${state}.`)];
      return [
        trouble && notice(trouble, "unknown"),
        ...(jobs ? lists(jobs) : [!trouble && loading("Asking the scheduler…")]),
      ];
    });
  }

  repeat(scope.signal, 1000, async () => {
    if (!hasQueue()) return;
    const answer = await ask("GET", `${scope.path}/jobs`);
    if (answer.ok) {
      const { error, seen, jobs: all } = /** @type {Jobs} */ (answer.value);
      jobs = all;
      trouble = error && { cause: `The queue is as of ${moment(seen)}.\n${error.cause}`, fix: error.fix };
    } else if (answer.status) {
      trouble = answer.trouble;
    }
    draw();
  });
  return {
    element: panel("queue", "Queue", live, body),
    jobs: () => (hasQueue() ? jobs : null),
    /** @param {Cluster} cluster */
    update(cluster) {
      state = cluster.state;
      draw();
    },
  };
}
