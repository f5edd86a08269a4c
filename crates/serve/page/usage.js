// GPU-hours: their history, and who held them.

import { ask, repeat } from "./api.js";
import { empty, html, loading, moment, notice, panel, prose, redraw } from "./dom.js";
import { historyChart, historyTable, hours, table } from "./history.js";

/** @import { Answer } from "./api.js" */
/** @import { Cluster, Held, Scope, Usage } from "./types.js" */

const LENGTHS = { "1h": "Hour", "1d": "Day", "7d": "Week", "30d": "30 days" };
/** A history that misses less than this is as long as was asked. */
const SLACK_SECONDS = 120;
const HINT = "For GPU-hours by user and their history, add `monitoring: {}` to the cluster's file.";

/** @param {Usage} usage */
function byUser({ users, total, unheld }) {
  const cells = (/** @type {Held} */ { held, used, idle, lost }) => [held, used, idle, lost].map(hours);
  return table(
    "GPU-hours by user",
    ["user", "held", "used", "idle", "lost"],
    users.map((own) => [own.user, ...cells(own)]),
    [
      ["Total", ...cells(total)],
      ["No job", "–", "–", hours(unheld.idle), hours(unheld.lost)],
    ],
  );
}

/** @param {Usage} usage */
function period({ asked, since, until }) {
  const short = since - asked > SLACK_SECONDS ? " The history goes back no further." : "";
  return html("p", { class: "period muted" }, `From ${moment(since)} to ${moment(until)}.${short}`);
}

/** @param {Scope} scope */
export function usagePanel(scope) {
  const [buttons, body, figures] = [html("div", { class: "buttons" }), html("div", { class: "stack" }), html("div")];
  // Outside what is redrawn, so that it stays open.
  const details = html("details", { hidden: true }, html("summary", {}, "The chart's figures"), figures);
  const section = panel("usage", "Usage", buttons, body, details);
  const hint = html("p", { id: "no-usage", class: "muted", hidden: true }, prose(HINT));
  const element = html("div", { hidden: true }, section, hint);
  let [length, isOffered] = ["7d", false];

  /** @param {string} chosen */
  function choose(chosen) {
    length = chosen;
    const button = (/** @type {[string, string]} */ [own, text]) => {
      const click = () => {
        choose(own);
        refresh();
      };
      return html("button", { class: "quiet", "data-key": own, "aria-pressed": String(own === length), click }, text);
    };
    redraw(buttons, length, () => Object.entries(LENGTHS).map(button));
    redraw(body, null, () => [loading("Loading…")]);
    details.hidden = true;
  }

  async function refresh() {
    if (!isOffered) return;
    const asked = length;
    /** @type {Answer<Usage>} */
    const answer = await ask("GET", `${scope.path}/usage?since=${asked}`);
    if (asked !== length || (!answer.ok && !answer.status)) return;
    section.hidden = !answer.ok && answer.status === 422;
    hint.hidden = !section.hidden;
    details.hidden = !answer.ok || answer.value.history.length === 0;
    if (!answer.ok) return redraw(body, answer, () => [notice(answer.trouble, "unknown")]);
    const usage = answer.value;
    redraw(figures, usage, () => [historyTable(usage)]);
    redraw(body, usage, () => [
      usage.error && notice(usage.error, "unknown"),
      ...(usage.history.length
        ? [html("div", { class: "columns" }, historyChart(usage), byUser(usage)), period(usage)]
        : [empty("Nothing recorded in this time", "The history begins when monitoring starts.")]),
    ]);
  }

  choose(length);
  repeat(scope.signal, 10_000, refresh);
  return {
    element,
    /** @param {Cluster} cluster */
    update({ target, state }) {
      const wasOffered = isOffered;
      isOffered = ["ssh", "sandbox"].includes(target) && ["ready", "degraded"].includes(state);
      element.hidden = !isOffered;
      if (isOffered && !wasOffered) refresh();
    },
  };
}
