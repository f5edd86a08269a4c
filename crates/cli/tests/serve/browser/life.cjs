// Watches a real sandbox install, run jobs, lose a node and recover.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { press, screenshot, sees, withPage } = require("./support.cjs");

const [url, token, name, inspan, file] = process.argv.slice(2);
const MARKUP = "<img src=x onerror=alert(1)>";

const submit = (job, line) =>
  execFileSync(inspan, ["run", name, "--detach", "--job-name", job, "--", line], { encoding: "utf8" }).trim();

async function installs(page) {
  await page.goto(`${url}/#token=${token}`);
  await sees(page, ".empty", "No clusters yet");
  assert.ok(!page.url().includes(token));
  const request = { method: "POST", headers: { Authorization: `Bearer ${token}` }, body: readFileSync(file) };
  assert.equal((await fetch(`${url}/clusters`, request)).status, 202);
  await page.locator(".card", { hasText: name }).click();
  await sees(page, "#progress .steps li[data-state=ready]");
  await screenshot(page, "installing");
  await sees(page, "#state", /ready|degraded|failed/);
  assert.equal(await page.locator(".grid button[data-state=ready]").count(), 2);
}

async function runsJobs(page) {
  await sees(page, "#queue", "The queue is empty");
  await sees(page, "#no-usage", "monitoring: {}");
  const id = submit(MARKUP, `echo '${MARKUP}'; sleep 600`);
  await sees(page, "#queued li", "running");
  await sees(page, ".tile", /GPUs allocated\s*2 of 4/);
  await screenshot(page, "running");
  await press(page, MARKUP);
  await sees(page, "#log", MARKUP);
  assert.equal(await page.locator("main img, dialog img").count(), 0);
  await page.keyboard.press("Escape");
  await press(page, `Cancel job ${id}`);
  await press(page, "Cancel the job");
  await sees(page, "#finished li", "cancelled");
  await sees(page, "#queue", "The queue is empty");

  submit("hungry", "echo 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB'; exit 1");
  await page.locator("#finished").getByRole("button", { name: "hungry" }).click();
  await sees(page, "#diagnosis .cause", /memory/);
  await sees(page, "#diagnosis", /Confidence: (high|medium)/);
  await screenshot(page, "log", false);
  await press(page, "Close");
}

async function recovers(page) {
  execFileSync("podman", ["--log-level=error", "stop", "--time", "0", `${name}-1`]);
  await sees(page, "#state", "degraded");
  await sees(page, "#troubles", "node-1");
  await sees(page, ".grid button[data-state=failed]", "node-1");
  await screenshot(page, "degraded");
  await press(page, "Retry");
  await sees(page, "#state", /provisioning|installing/);
  await sees(page, "#state", /ready|degraded|failed/);
  assert.equal(await page.locator("#state").innerText(), "ready");
}

withPage(url, async (page) => {
  await installs(page);
  await runsJobs(page);
  await recovers(page);
  await press(page, "Deep check");
  await sees(page, "#checks .heat .pair");
  await screenshot(page, "checked");
});
