// Retry and Terminate: what they offer, when, and what becomes of a refusal.

const assert = require("node:assert/strict");
const { job, watching } = require("./mock.cjs");
const { gone, press, screenshot, sees, withPages } = require("./support.cjs");

const [url, token] = process.argv.slice(2);
const NEEDS_FORCE = {
  code: "needs_force",
  cause: "nothing was changed, because to remove slurmd on node-1 ends job 7",
  fix: "wait for that work to end, or send it with force=true",
};
const LOCKED = { code: "conflict", cause: "the cluster is locked", fix: "wait for it to end" };
const refused = (kind) => ({ kind, state: "failed", stage: null, started: 5, ended: 6, error: NEEDS_FORCE });
const withJobs = (lab) => {
  lab.jobs = [job("7", "train.py", "running", { user: "ana" }), job("8_[0-3]", "sweep", "pending", { user: "cleo" })];
};

/** The server accepts the request, and the work is then refused unless it is forced. */
const refusing = (lab, kind) => (address) => {
  const operation = { kind, state: "running", stage: null, started: 5, error: null };
  const isForced = address.searchParams.get("force") === "true";
  lab.cluster.operation = isForced ? operation : refused(kind);
  return [202, { ...lab.cluster, operation }];
};

withPages(url, {
  async "a refused request is no fault, and goes when its reason does"(page) {
    const lab = await watching(page, url, token);
    lab.api["POST /retry"] = lab.api["POST /checks"] = () => [409, LOCKED];
    await press(page, "Retry");
    await press(page, "Check");
    await sees(page, "#checks .notice", LOCKED.cause);
    assert.equal(await page.locator(".notice", { hasText: LOCKED.cause }).count(), 2);
    assert.equal(await page.locator(".notice[data-state=failed]").count(), 0);
    await press(page.locator("#checks"), "Dismiss");
    await gone(page, "#checks .notice");
    lab.cluster.busy = true;
    await gone(page, ".notice:visible");
  },

  async "refused work is told only to the one who asked"(page) {
    const lab = await watching(page, url, token, (lab) => (lab.cluster.operation = refused("down")));
    assert.equal(await page.locator(".notice:visible").count(), 0);
    lab.api["DELETE "] = refusing(lab, "down");
    await press(page, "Terminate…");
    await page.keyboard.type("lab\n");
    await sees(page, ".notice[data-state=unknown]", "ends job 7");
    assert.doesNotMatch(await page.locator(".notice:visible").innerText(), /force=true/);
    await press(page, "Dismiss");
    await gone(page, ".notice:visible");
  },

  async "a retry can be forced, once it has said what that ends"(page) {
    const lab = await watching(page, url, token, withJobs);
    lab.api["POST /retry"] = refusing(lab, "up");
    await press(page, "Retry");
    await sees(page, ".notice", "ends job 7");
    await screenshot(page, "refused", false);
    await press(page, "Retry anyway…");
    await sees(page, "dialog", "ends job 7");
    assert.ok(await page.locator("dialog").getByRole("button", { name: "Retry" }).isDisabled());
    await page.getByLabel("End jobs").check();
    await screenshot(page, "force", false);
    await press(page.locator("dialog"), "Retry");
    await gone(page, "dialog");
    assert.deepEqual(lab.asked, ["POST /retry", "POST /retry?force=true"]);
  },

  async "during an `up` from elsewhere the buttons wait, and the queue stays"(page) {
    const lab = await watching(page, url, token, (lab) => {
      withJobs(lab);
      Object.assign(lab.cluster, { state: "installing", busy: true });
    });
    await sees(page, "#queued li", "train.py");
    assert.equal(await page.locator(".head button:disabled").count(), 2);
    Object.assign(lab.cluster, { state: "ready" });
    await sees(page, "#state", "ready");
    assert.equal(await page.locator(".head button:disabled, #checks button:disabled").count(), 4);
    lab.cluster.busy = false;
    await gone(page, "button:disabled");
  },

  async "a scheduler that is not installed yet is no trouble"(page) {
    await watching(page, url, token, (lab) => {
      Object.assign(lab.cluster, { state: "installing", busy: true });
      lab.api["GET /jobs"] = () => [502, { cause: "squeue: not found", fix: "wait" }];
    });
    // The page asks again only once it has drawn the first answer.
    for (const _ of [1, 2]) await page.waitForResponse(/\/jobs$/);
    await sees(page, "#queue", "Waiting for the scheduler");
    assert.equal(await page.locator("#queue .notice").count(), 0);
  },

  async "terminating names the jobs, and offers only what has an effect"(page) {
    const lab = await watching(page, url, token, withJobs);
    for (const [target, choices] of [
      ["ssh", 2],
      ["kubernetes", 1],
      ["sandbox", 0],
    ]) {
      lab.cluster.target = target;
      await sees(page, ".head .tag", target);
      await press(page, "Terminate…");
      await sees(page, "dialog", /1 job is running and 4 are waiting.*train\.py \(ana\), sweep \(cleo\)/s);
      assert.equal(await page.getByRole("checkbox").count(), choices, target);
      await screenshot(page, `terminate-${target}`, false);
      await press(page, "Back");
    }
    await press(page, "Terminate…");
    lab.api["GET /jobs"] = () => [502, { cause: "slurmctld does not answer", fix: "wait" }];
    await sees(page, "dialog", "jobs may be running");
  },
});
