// Starts Chromium, and fails a test whose page throws, breaks its policy or loads from elsewhere.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

/** Generous, because a busy machine installs slowly. */
const PATIENCE_MS = 420_000;

/** Runs each of `tests` with a new page, which may load only addresses that start with `home`. */
exports.withPages = async (home, tests) => {
  const found = execFileSync("sh", ["-c", 'command -v "${CHROMIUM:-chromium}"'], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath: found, args: ["--disable-gpu", "--disable-quic"] });
  for (const [name, test] of Object.entries(tests)) await run(browser, home, name, test);
  await browser.close();
};

exports.withPage = (home, test) => exports.withPages(home, { "the page": test });

async function run(browser, home, name, test) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 860 }, reducedMotion: "reduce" });
  const faults = [];
  page.setDefaultTimeout(Number(process.env.INSPAN_TEST_PATIENCE_MS ?? PATIENCE_MS));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on(
    "console",
    (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  page.on("request", (request) => request.url().startsWith(home) || faults.push(`it asked for ${request.url()}`));
  // Chromium drops its requests whenever a sandbox beside it adds an address, and never asks for a script again.
  await page.route(/:\d+\/(page\/.*)?$/, async (route) => route.fulfill({ response: await route.fetch() }));
  try {
    await test(page);
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(`FAILED: ${name}\n`, error, faults, await page.locator("body").innerText());
    process.exitCode = 1;
  } finally {
    await page.close();
  }
}

/** Saves a picture, if INSPAN_TEST_SCREENSHOTS names a folder. */
exports.screenshot = async (page, name, fullPage = true) => {
  const folder = process.env.INSPAN_TEST_SCREENSHOTS;
  if (folder) await page.screenshot({ path: `${folder}/${name}.png`, fullPage });
};

exports.sees = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();

exports.gone = (page, selector) => page.locator(selector).first().waitFor({ state: "detached" });

exports.press = (place, name) => place.getByRole("button", { name, exact: true }).click();
