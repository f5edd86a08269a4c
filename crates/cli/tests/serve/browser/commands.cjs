// Prints the commands that the page shows for a real cluster, one a line, with a job's diagnosis if one is named.

const assert = require("node:assert/strict");
const { press, screenshot, sees, withPage } = require("./support.cjs");

const [url, token, state, job] = process.argv.slice(2);

withPage(url, async (page) => {
  await page.goto(`${url}/#token=${token}`);
  await page.locator(".card").click();
  await sees(page, "#state", state);
  await sees(page, ".grid button");
  await sees(page, "#queue", "The queue is empty");
  assert.doesNotMatch(await page.locator("main").innerText(), /[`|]/);
  await screenshot(page, `commands-${state}`);
  if (job) {
    await press(page, job);
    await sees(page, "#diagnosis .fix");
  }
  const shown = await page.locator("code").allInnerTexts();
  console.log(shown.filter((text) => text.startsWith("inspan ")).join("\n"));
});
