// A made-up cluster that a test changes while the real page watches it.

const { clusters } = require("./fleet.cjs");
const { sees } = require("./support.cjs");

exports.job = (id, name, state, more = {}) => {
  const unknown = { exit_code: null, detail: "", user: null, nodes: null, gpus: null, started: null, ended: null };
  return { id, name, state, ...unknown, ...more };
};

/** `api` maps "METHOD PATH" below the cluster to a function from the URL to a status and a body. */
exports.watching = async (page, url, token, prepare = () => {}) => {
  const lab = { cluster: structuredClone({ ...clusters[0], name: "lab", stack: "slurm" }), jobs: [], asked: [] };
  lab.api = {
    "GET ": () => [200, lab.cluster],
    "GET /jobs": () => [200, { jobs: lab.jobs, seen: 1, error: null }],
    "GET /checks": () => [200, { checks: [], partial: [], operation: null }],
    "GET /events": () => [204, null],
  };
  prepare(lab);
  await page.route(/\/clusters/, (route) => {
    const [method, address] = [route.request().method(), new URL(route.request().url())];
    if (address.pathname === "/clusters") return route.fulfill({ json: { clusters: [lab.cluster] } });
    const key = `${method} ${address.pathname.replace("/clusters/lab", "")}`;
    if (method !== "GET") lab.asked.push(key + address.search);
    const [status, json] = lab.api[key]?.(address) ?? [422, { cause: `no ${key}`, fix: "none" }];
    return route.fulfill({ status, json });
  });
  await page.goto(`${url}/#token=${token}`);
  await page.locator(".card").click();
  await sees(page, "#state");
  return lab;
};

/** Serves `chunks` as the log of `job`, and whatever is added to them later. */
exports.serveLog = (lab, job, chunks, more = {}) => {
  lab.api[`GET /jobs/${encodeURIComponent(job.id)}/logs`] = (address) => {
    const start = Number(address.searchParams.get("offset"));
    const text = chunks.slice(start, start + 1).join("");
    const offset = Math.min(start + 1, chunks.length);
    return [200, { job, text, start, offset, complete: false, findings: [], error: null, ...more }];
  };
};
