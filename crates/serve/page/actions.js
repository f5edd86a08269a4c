// Retry and terminate, the dialogs that ask first, and what came of them.

import { ask } from "./api.js";
import { confirmed } from "./dialog.js";
import { html, notice, prose, redraw } from "./dom.js";
import { isQueued, workInWords } from "./jobs.js";
import { dismissal, refusalPlace } from "./refusal.js";

/** @import { Answer } from "./api.js" */
/** @import { Cluster, Job, Scope } from "./types.js" */

/**
 * What the user can allow. Work that lacks NAME is refused with the code `needs_NAME`.
 * @type {Record<string, string>}
 */
const LEAVES = {
  force: "End jobs that are running or waiting",
  skip_unreachable: "Forget nodes that cannot be reached",
  delete_data: "Delete that data for good",
};

/** @type {(leave: string, required: boolean) => HTMLElement} */
const choice = (leave, required) =>
  html("label", { class: "choice" }, html("input", { type: "checkbox", name: leave, required }), LEAVES[leave]);

/**
 * @param {Scope} scope
 * @param {(cluster: Cluster) => void} show
 * @param {() => Job[] | null} jobs Null while the queue is unknown.
 */
export function actions(scope, show, jobs) {
  const [element, outcome, refusal] = [
    html("div", { class: "buttons" }),
    html("div", { role: "alert" }),
    refusalPlace(),
  ];
  const work = html("p", { class: "work" });
  /** @type {Cluster} */
  let cluster;
  /** The start of the work that this page asked for, and what it allowed. */
  let asked = { started: -1, leaves: /** @type {string[]} */ ([]) };
  let dismissed = -1;

  /** @type {(method: string, route: string, form?: FormData) => Promise<Answer<Cluster>>} */
  async function send(method, route, form) {
    const leaves = Object.keys(LEAVES).filter((leave) => form?.has(leave));
    const query = leaves.map((leave) => `${leave}=true`).join("&");
    const answer = await ask(method, `${scope.path}${route}${query && "?"}${query}`);
    if (!answer.ok) return answer;
    [asked, dismissed] = [{ started: answer.value.operation?.started, leaves }, -1];
    show(answer.value);
    return answer;
  }

  const nameField = () => {
    const typed = html("input", { required: true, pattern: scope.name, autocomplete: "off", autocapitalize: "none" });
    return html("label", {}, "Type ", html("b", {}, scope.name), " to confirm", typed);
  };

  /** @type {(cause: string, needed: string[]) => void} */
  const retryAnyway = (cause, needed) =>
    confirmed(scope, `Retry ${scope.name} anyway?`, "Retry", (form) => send("POST", "/retry", form), [
      html("p", { class: "muted" }, prose(cause)),
      work,
      ...needed.map((leave) => choice(leave, true)),
      ...(needed.includes("delete_data") ? [nameField()] : []),
    ]);

  /** @type {(cause: string, needed: string[]) => void} */
  function terminate(cause, needed) {
    const isSandbox = cluster.target === "sandbox";
    const offered = isSandbox ? [] : cluster.target === "ssh" ? ["force", "skip_unreachable"] : ["force"];
    const effect = isSandbox
      ? "A sandbox is deleted whole, with its files and any jobs."
      : "This undoes what inspan did. Your data stays.";
    confirmed(scope, `Terminate ${scope.name}?`, "Terminate", (form) => send("DELETE", "", form), [
      html("p", { class: "muted" }, prose(cause || effect)),
      work,
      nameField(),
      ...[...new Set([...offered, ...needed])].map((leave) => choice(leave, needed.includes(leave))),
    ]);
  }

  function failure() {
    const { state, operation } = cluster;
    if (!operation?.error || operation.started === dismissed || state === "terminated") return null;
    const { error, kind, started } = operation;
    const lacking = Object.keys(LEAVES).find((leave) => error.code === `needs_${leave}`);
    const isRefusal = lacking !== undefined || error.code === "locked";
    const [isOwn, isTroubled] = [started === asked.started, state === "degraded" || state === "failed"];
    const leftItsMark = state !== "ready" || (!isRefusal && (kind === "down" || operation.state === "interrupted"));
    if (!isOwn && !leftItsMark) return null;
    const [verb, insist] = kind === "down" ? ["Terminate", terminate] : ["Retry", retryAnyway];
    const click = () => lacking && insist(error.cause, [...(isOwn ? asked.leaves : []), lacking]);
    const dismiss = () => {
      dismissed = started;
      draw();
    };
    const buttons = html(
      "div",
      { class: "buttons" },
      lacking && scope.mayChange && html("button", { "data-key": "insist", class: "danger", click }, `${verb} anyway…`),
      (isRefusal || !isTroubled) && dismissal(dismiss),
    );
    // The server's fix names a parameter, for which the button stands here.
    const told = lacking ? { cause: `${verb} was refused: ${error.cause}`, fix: "" } : error;
    return notice(told, isRefusal ? "unknown" : isTroubled ? state : "degraded", [], buttons);
  }

  function draw() {
    const { state, operation, busy: disabled } = cluster;
    const isOffered = scope.mayChange && state !== "terminated";
    const isNeeded = state === "degraded" || state === "failed";
    const shared = { disabled, title: disabled && "The cluster is being set up or taken down" };
    const retry = async () => refusal.show(await send("POST", "/retry"));
    const end = () => terminate("", []);
    redraw(element, [isOffered, disabled, isNeeded], () => [
      isOffered &&
        html("button", { ...shared, "data-key": "retry", class: isNeeded && "primary", click: retry }, "Retry"),
      isOffered && html("button", { ...shared, "data-key": "terminate", class: "danger", click: end }, "Terminate…"),
    ]);
    redraw(outcome, [state, operation, asked, dismissed], () => [failure()]);
    redraw(work, workInWords(jobs()), () => [workInWords(jobs())]);
    work.dataset.state = jobs()?.some(isQueued) === false ? "unknown" : "warn";
  }

  return {
    element,
    notices: [refusal.element, outcome],
    /** @param {Cluster} latest */
    update(latest) {
      cluster = latest;
      refusal.update(cluster);
      draw();
    },
  };
}
