// Jobs in figures and words.

import { abridged, counted, grouped } from "./dom.js";

/** @import { Job } from "./types.js" */

/** @param {Job} job */
export const isQueued = (job) => job.state === "pending" || job.state === "running";

/**
 * The members of an array wait as one entry, such as `3_[1,4-9:2%2]`.
 * @param {Job} job
 */
function members({ id }) {
  const ranges = id.match(/_\[([\d,:-]+)/)?.[1].matchAll(/(\d+)(?:-(\d+))?(?::(\d+))?/g) ?? [];
  const sizes = [...ranges].map(([, first, last = first, step = "1"]) => Math.floor((+last - +first) / +step) + 1);
  return sizes.reduce((sum, size) => sum + size, 0) || 1;
}

/** @type {(jobs: Job[], state: string) => number} */
export const countIn = (jobs, state) => jobs.reduce((sum, job) => sum + (job.state === state ? members(job) : 0), 0);

/**
 * Each user with the GPUs of their running jobs, the most first.
 * @param {Job[]} jobs
 */
export function holders(jobs) {
  const holding = jobs.filter((job) => job.state === "running" && job.gpus);
  return [...grouped(holding, (job) => job.user ?? "unknown")]
    .map(([user, own]) => ({ user, gpus: own.reduce((sum, job) => sum + (job.gpus ?? 0), 0) }))
    .sort((one, other) => other.gpus - one.gpus);
}

/** @param {Job} job */
export function owned({ user, gpus, nodes }) {
  const size = [gpus && counted(gpus, "GPU"), nodes && (nodes > 1 || !gpus) && counted(nodes, "node")];
  return [user, size.filter(Boolean).join(" on ")].filter(Boolean).join(" · ");
}

/**
 * One sentence on what runs and waits.
 * @param {Job[] | null} jobs Null if the scheduler has not said.
 */
export function workInWords(jobs) {
  if (!jobs) return "The queue is unknown, so jobs may be running.";
  const [running, waiting] = [countIn(jobs, "running"), countIn(jobs, "pending")];
  if (running + waiting === 0) return "No job is running or waiting.";
  const names = jobs.filter(isQueued).map(({ id, name, user }) => (name || id) + (user ? ` (${user})` : ""));
  const verb = (/** @type {number} */ count) => (count === 1 ? "is" : "are");
  const more = waiting ? ` and ${waiting} ${verb(waiting)} waiting` : "";
  return `${counted(running, "job")} ${verb(running)} running${more}: ${abridged(names)}.`;
}
