// A real Prometheus's history on the page, and the mark of a node that really fails a check.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { press, screenshot, sees, withPage } = require("./support.cjs");

const [url, token, name, markup, repair] = process.argv.slice(2);

withPage(url, async (page) => {
  await page.goto(`${url}/#token=${token}`);
  await sees(page, ".card", "node-1 failed a check");
  await screenshot(page, "marked-card", false);
  await page.locator(".card").click();
  await page.locator(".grid button[data-state=marked]", { hasText: "node-1" }).click();
  await sees(page, ".chosen", "Failed gpu-ecc");

  await sees(page, "#usage .period", "goes back no further");
  await page.getByRole("rowheader", { name: markup }).waitFor();
  assert.equal(await page.locator("main img").count(), 0);
  const headers = { Authorization: `Bearer ${token}` };
  const usage = await (await fetch(`${url}/clusters/${name}/usage`, { headers })).json();
  assert.equal(await page.locator("#usage .bucket").count(), usage.history.length);
  const held = await page.locator("#usage .columns tfoot tr:first-child td").first().innerText();
  assert.ok(Math.abs(Number(held.replace(",", "")) - usage.total.held) <= 0.5, held);
  await screenshot(page, "usage");
  await page.getByText("The chart's figures").press("Enter");
  await page.getByRole("table", { name: "GPU-hours over time" }).waitFor();
  await press(page, "Day");
  await sees(page, "#usage .period", /^(?!.*no further)/);

  execFileSync("podman", ["--log-level=error", "exec", `${name}-1`, "sh", "-ec", repair]);
  await press(page, "Check");
  await page.locator(".grid button[data-state=marked]").waitFor({ state: "detached" });
});
