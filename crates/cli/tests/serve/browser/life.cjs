// Watches a real sandbox install, run jobs, lose a node and recover.

const assert = require("node:assert/strict");
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const { readFileSync } = require("node:fs");
const { gone, press, screenshot, sees, withPage } = require("./support.cjs");

const [url, token, name, inspan, file] = process.argv.slice(2);
const AUTHORIZED = { Authorization: `Bearer ${token}` };
const MARKUP = "<img src=x onerror=alert(1)>";

const submit = (job, line, ...flags) =>
  execFileSync(inspan, ["run", name, "--detach", "--job-name", job, ...flags, "--", line], { encoding: "utf8" }).trim();

const inside = (node, line) =>
  execFileSync("podman", ["--log-level=error", "exec", `${name}-${node}`, "sh", "-c", line]);

async function installs(page) {
  await page.goto(`${url}/#token=${token}`);
  await sees(page, ".empty", "No clusters yet");
  assert.ok(!page.url().includes(token));
  const request = { method: "POST", headers: AUTHORIZED, body: readFileSync(file) };
  assert.equal((await fetch(`${url}/clusters`, request)).status, 202);
  await page.locator(".card", { hasText: name }).click();
  await sees(page, "#progress .steps li[data-state=ready]");
  await screenshot(page, "installing");
  await sees(page, "#state", /ready|degraded|failed/);
  assert.equal(await page.locator(".grid button[data-state=ready]").count(), 2);
}

/** An `up` that has a change to make waits at its question, and holds the locks meanwhile. */
async function waitsForTheCommandLine(page) {
  inside(1, "rm /etc/inspan/hostfile");
  const env = { ...process.env, USER: undefined, PROGRAM: inspan, FILE: file };
  const up = spawn("script", ["-qec", '"$PROGRAM" up "$FILE"', "/dev/null"], {
    env,
    stdio: ["pipe", "ignore", "inherit"],
  });
  try {
    await sees(page, ".head", / root@\S+ .* is running/);
    assert.equal(await page.locator(".head button:disabled").count(), 2);
    await page.reload();
    await sees(page, "#queued li", "running");
    await screenshot(page, "command-line");
  } finally {
    up.stdin.end("y\n");
    await once(up, "exit");
  }
  assert.equal(up.exitCode, 0);
  await gone(page, ".head button:disabled");
}

async function api(method, job, route) {
  const address = `${url}/clusters/${name}/jobs/${encodeURIComponent(job)}${route}`;
  const answer = await fetch(address, { method, headers: AUTHORIZED });
  assert.ok(answer.ok, `${address}: ${await answer.clone().text()}`);
  return answer.json();
}

async function runsASweep(page) {
  const id = submit("sweep", "echo member $SLURM_ARRAY_TASK_ID; sleep 600", "--array", "0-5%2");
  const row = (own) => page.locator("#queue li").filter({ has: page.getByTitle(own, { exact: true }) });
  const range = `${id}_[2-5]`;
  await sees(page, ".tile", /Jobs running\s*2 and 4 waiting/);
  await sees(page, "#holders", /root\s*4 GPUs/);
  await screenshot(page, "sweep", false);
  // As squeue spells it.
  assert.equal((await api("GET", `${id}_[2-5%2]`, "/logs")).job.state, "pending");
  await press(row(range), "sweep");
  await sees(page, "dialog", "No output yet");
  await press(page, "Close");
  await press(row(`${id}_1`), "sweep");
  await sees(page, "#log", /^member 1\n$/);
  await press(page, "Close");
  await press(page, `Cancel job ${range}`);
  await press(page, "Cancel the job");
  await sees(page, ".tile", /Jobs running\s*2 and 0 waiting/);

  await api("POST", id, "/cancel");
  await sees(page, "#queue", "The queue is empty");
  let [log, text] = [{ offset: 0 }, ""];
  while (!log.complete) text += (log = await api("GET", id, `/logs?offset=${log.offset}`)).text;
  assert.deepEqual(text.match(/member \d/g).sort(), ["member 0", "member 1"]);
}

async function movesABar(page) {
  const step = (bar, gate) => `printf '\\r\\033[32m${bar}\\033[0m'; until [ -e /shared/${gate} ]; do sleep 0.2; done`;
  submit("bar", `${step("1/3 [#  ]", "a")}; ${step("2/3 [## ]", "b")}; printf '\\r3/3 [###]\\n'`);
  await press(page, "bar");
  await sees(page, "#log", "1/3 [#  ]");
  inside(0, "touch /shared/a");
  await sees(page, "#log", /^(?!.*1\/3).*2\/3/s);
  inside(0, "touch /shared/b");
  await sees(page, "dialog .pill", "succeeded");
  await sees(page, "#log", /^(?!.*[12]\/3).*3\/3/s);
  await press(page, "Close");
}

async function runsJobs(page) {
  await sees(page, "#queue", "The queue is empty");
  await sees(page, "#no-usage", "monitoring: {}");
  const id = submit(MARKUP, `echo '${MARKUP}'; sleep 600`);
  await sees(page, "#queued li", "running");
  await sees(page, ".tile", /GPUs free\s*2 of 4/);
  await sees(page, "#holders", /root\s*2 GPUs/);
  await waitsForTheCommandLine(page);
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
  await sees(page, ".tile", /GPUs free\s*2 of 4/);
  await screenshot(page, "degraded");
  await press(page, "Retry");
  await sees(page, "#state", /provisioning|installing/);
  await sees(page, "#state", /ready|degraded|failed/);
  assert.equal(await page.locator("#state").innerText(), "ready");
}

withPage(url, async (page) => {
  await installs(page);
  await runsJobs(page);
  await runsASweep(page);
  await movesABar(page);
  await recovers(page);
  await press(page, "Deep check");
  await sees(page, "#checks .heat .pair");
  await screenshot(page, "checked");
});
