// Forces a retry that ends a job, and takes the sandbox down, which needs its name typed.

const assert = require("node:assert/strict");
const { press, screenshot, sees, withPage } = require("./support.cjs");

const [url, token, name] = process.argv.slice(2);

withPage(url, async (page) => {
  await page.goto(`${url}/#/clusters/${name}`);
  await page.getByLabel("Token").fill(token);
  await press(page, "Sign in");
  await press(page, "Retry");
  await sees(page, ".notice[data-state=unknown]", "Retry was refused");
  await screenshot(page, "really-refused", false);
  await press(page, "Retry anyway…");
  await page.getByLabel("End jobs").check();
  await press(page.locator("dialog"), "Retry");
  await sees(page, ".tile", /Nodes ready\s*1 of 1/);
  await sees(page, "#finished li", "in the way");

  await press(page, "Terminate…");
  await sees(page, "dialog", "1 job is running: watched (root).");
  assert.equal(await page.getByRole("checkbox").count(), 0);
  await page.keyboard.type(name.slice(0, -1));
  assert.ok(await page.getByRole("button", { name: "Terminate", exact: true }).isDisabled());
  await screenshot(page, "terminate", false);
  await page.keyboard.type(`${name.slice(-1)}\n`);
  await sees(page, "#state", "terminated");
});
