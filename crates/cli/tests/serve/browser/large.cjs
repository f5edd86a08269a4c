// The real page and sign-in, with made-up answers about clusters.

const assert = require("node:assert/strict");
const { clusters, jobs, report, usage } = require("./fleet.cjs");
const { press, screenshot, sees, withPage } = require("./support.cjs");

const [url, token, readToken] = process.argv.slice(2);
const time = Date.now() / 1000;
const passed = { verdict: "pass", only: ["node-0"], suspects: [], results: [], series: [], pairs: [] };
const ofOneNode = { deep: false, time, report: passed };
const answers = {
  "/clusters": { clusters },
  "/clusters/train": clusters[2],
  "/clusters/train/jobs": { jobs, seen: 1, error: null },
  "/clusters/train/usage": usage,
  "/clusters/train/checks": { checks: [{ deep: true, time, report }], partial: [ofOneNode], operation: null },
};

const fitsTheWidth = async (page) =>
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
const background = (page) => page.evaluate(() => getComputedStyle(document.body).backgroundColor);

withPage(url, async (page) => {
  let isServerAway = false;
  await page.route(/\/clusters/, (route) =>
    isServerAway ? route.abort() : route.fulfill({ json: answers[new URL(route.request().url()).pathname] }),
  );
  await page.goto(`${url}/#token=wrong`);
  await sees(page, ".notice", "That token is wrong");
  await page.goto(`${url}/#token=${token}`);
  await sees(page, ".card", "node-11 failed a check");
  await screenshot(page, "overview", false);

  // The cluster in trouble is first, and the keyboard alone leads to its nodes.
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await sees(page, ".chosen", "node-137");
  assert.equal(await page.locator(".grid button").count(), 500);
  await sees(page, ".tile", /Jobs running\s*3/);
  await sees(page, ".heat .legend", "15 below the floor of 420");
  await sees(page, ".report", "Suspects: node-11");
  await sees(page, ".report", /pass\s*For node-0 only/);
  await sees(page, "#finished li:first-child", "warmup-70b");
  await sees(page, "#nodes .legend", "1 failed a check");
  assert.equal(await page.getByRole("button", { name: "node-11: ready, failed a check" }).innerText(), "?");
  assert.equal(await page.locator("#usage .bucket").count(), 56);
  await screenshot(page, "large");
  await screenshot(page, "page", false);
  for (const key of ["Tab", "Tab", "Tab", "ArrowRight"]) await page.keyboard.press(key);
  await sees(page, ".chosen", "node-138");
  await fitsTheWidth(page);

  const light = await background(page);
  await press(page, "Dark");
  assert.notEqual(await background(page), light);
  await screenshot(page, "large-dark");
  await page.setViewportSize({ width: 375, height: 740 });
  await fitsTheWidth(page);
  await screenshot(page, "phone");

  answers["/clusters/train"] = { ...clusters[2], error: { cause: "it has not answered yet", fix: "wait" } };
  await sees(page, "#troubles", "unreachable");
  isServerAway = true;
  await sees(page, "#offline");
  isServerAway = false;
  await page.locator("#offline").waitFor({ state: "hidden" });

  await page.goto(`${url}/#token=${readToken}`);
  await sees(page, "#role", "read-only");
  await page.locator(".card").first().click();
  await sees(page, "#queued li");
  assert.equal(await page.getByRole("button", { name: /Retry|Terminate|Cancel|(?<!failed a )check/i }).count(), 0);
});
