// The live queue, and the jobs that have left it.

import { ask, repeat } from "./api.js";
import { runCommand } from "./connect.js";
import { confirmed } from "./dialog.js";
import { counted, empty, html, loading, moment, notice, panel, pill, prose, redraw } from "./dom.js";
import { holders, isQueued, owned } from "./jobs.js";
import { openLog } from "./log.js";

/** @import { Cluster, Job, Jobs, Scope, Trouble } from "./types.js" */

const MOST_QUEUED = 200;
const MOST_FINISHED = 20;

/** @param {{ user: string, gpus: number }} holder */
const holding = ({ user, gpus }) => html("span", { class: "tag" }, html("b", {}, user), ` ${counted(gpus, "GPU")}`);

/** @param {Scope} scope */
export function queuePanel(scope) {
  const [live, body] = [html("span", { class: "live", hidden: true }, "live"), html("div", { class: "stack jobs" })];
  /** @type {Job[] | null} */
  let jobs = null;
  /** @type {Trouble | null} */
  let trouble = null;
  let [state, hint] = ["", ""];
  const isComing = () => state === "provisioning" || state === "installing";
  // Jobs go on while `up` runs again.
  const hasQueue = () => ["ready", "degraded", "installing"].includes(state) || (isComing() && jobs !== null);

  /** @param {Job} job */
  async function cancel(job) {
    const send = () => ask("POST", `${scope.path}/jobs/${encodeURIComponent(job.id)}/cancel`);
    await confirmed(scope, `Cancel job ${job.id}?`, "Cancel the job", send, [
      html("p", {}, `This ends “${job.name}”${job.user ? ` of ${job.user}` : ""}.`),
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
    const about = [owned(job), detail].filter(Boolean).join(" · ");
    return html(
      "li",
      {},
      html("span", { class: "id muted", title: job.id }, job.id),
      html(
        "span",
        { class: "name" },
        html("button", open, job.name || job.id),
        about && html("small", { class: "muted" }, prose(about)),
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
    const users = holders(queued).map(holding);
    return [
      users.length > 0 && html("p", { id: "holders", class: "tags" }, users),
      queued.length
        ? html("ul", { id: "queued" }, queued.slice(0, MOST_QUEUED).map(row))
        : empty("The queue is empty", html("code", {}, hint)),
      queued.length > MOST_QUEUED && html("p", { class: "muted" }, `and ${queued.length - MOST_QUEUED} more`),
      finished.length > 0 &&
        html("div", {}, html("h3", {}, "Finished"), html("ul", { id: "finished" }, finished.map(row))),
    ];
  }

  function draw() {
    live.hidden = !hasQueue() || !jobs || Boolean(trouble);
    redraw(body, [state, jobs, trouble], () => {
      if (isComing() && !jobs) return [loading("Waiting for the scheduler…")];
      if (!hasQueue()) return [empty("The queue is unknown", "The cluster has failed.")];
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
      // The end of `up` makes the server ask anew.
      trouble = isComing() && !jobs ? null : answer.trouble;
    }
    draw();
  });
  return {
    element: panel("queue", "Queue", live, body),
    jobs: () => (hasQueue() && !trouble ? jobs : null),
    /** @param {Cluster} cluster */
    update(cluster) {
      [state, hint] = [cluster.state, runCommand(cluster, "hostname")];
      draw();
    },
  };
}
