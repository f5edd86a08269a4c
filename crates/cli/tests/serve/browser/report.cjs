// Opens a report from the disk.

const assert = require("node:assert/strict");
const { pathToFileURL } = require("node:url");
const { screenshot, sees, withPage } = require("./support.cjs");

const address = pathToFileURL(process.argv[2]).href;

withPage(address, async (page) => {
  await page.goto(address);
  await sees(page, ".bandwidth text.floor", "floor 300 GB/s");
  await sees(page, ".bandwidth .legend", "</script><img/src=x>");
  assert.equal(await page.locator(".curve[data-colour=short] circle").count(), 18);
  assert.equal(await page.locator("img").count(), 0);
  await screenshot(page, "report");
});
