// What a person needs to read the page: words, contrast, the keyboard's place, and a log that moves.

const assert = require("node:assert/strict");
const { report } = require("./fleet.cjs");
const { job, serveLog, watching } = require("./mock.cjs");
const { gone, press, screenshot, sees, withPages } = require("./support.cjs");

const [url, token] = process.argv.slice(2);
const STATES =
  "provisioning installing ready degraded failed terminating terminated pending running succeeded cancelled";
const VERDICTS = "pass warn fail unknown skip";

const hasFocus = (page, selector) => page.locator(`${selector}:focus`).waitFor();

/** In the page: the contrast of each element's text against all that lies under it, as WCAG 2 defines it. */
function contrasts(elements) {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const paint = (colour) => {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data]
      .map((level) => level / 255)
      .map((level) => (level <= 0.04045 ? level / 12.92 : ((level + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const ground = (own) => (
    own.parentElement && ground(own.parentElement),
    paint(getComputedStyle(own).backgroundColor)
  );
  return elements.map((own) => {
    const [back, text] = [ground(own), paint(getComputedStyle(own).color)];
    return [own.textContent, Math.max(back / text, text / back)];
  });
}

withPages(url, {
  async "no message shows its backticks, and what users wrote keeps its own"(page) {
    const said = (place) => `${place} says \`inspan status lab\``;
    const trouble = (place) => ({ cause: said(place), fix: said("its fix") });
    const failed = job("1", "`mine`", "failed", { detail: said("a job") });
    const finding = { ...trouble("a finding"), details: [said("a detail")], confidence: "high", nodes: [] };
    const lab = await watching(page, url, token, (lab) => {
      Object.assign(lab.cluster, { stack_detail: said("the stack"), error: trouble("the cluster"), busy: true });
      const mark = { check: "names", detail: said("a mark"), deep: false, time: 1 };
      Object.assign(lab.cluster.nodes[0], { detail: said("a node"), failed_checks: [mark] });
      lab.jobs = [failed];
      const results = [{ ...report.results[0], verdict: "fail", detail: said("a result") }];
      const checks = [{ deep: false, time: 1, report: { ...report, results } }];
      const operation = { state: "running", stage: said("a check") };
      lab.api["GET /checks"] = () => [200, { checks, partial: [], operation }];
      serveLog(lab, failed, ["`printed`"], { findings: [{ ...finding, candidates: [], evidence: [] }] });
    });
    const events = ["stage", "warning"].map(
      (event) => `data: ${JSON.stringify({ event, text: said(`a ${event}`) })}\n\n`,
    );
    await page.route(/\/events/, (route) => route.fulfill({ contentType: "text/event-stream", body: events.join("") }));
    await press(page, "`mine`");
    for (const place of ["a job", "a result", "a check", "a finding", "a stage", "a warning"])
      await sees(page, "body", place);
    const quoted = async () => new Set((await page.locator("body").innerText()).match(/`.*?`/g));
    assert.deepEqual(await quoted(), new Set(["`mine`", "`printed`"]));
    await press(page, "Close");
    await screenshot(page, "messages");
    lab.api["GET "] = () => [404, trouble("the server")];
    await sees(page, ".empty", "the server");
    assert.deepEqual(await quoted(), new Set());
    await page.goto(`${url}/#/`);
    await sees(page, ".card", "the stack");
    assert.deepEqual(await quoted(), new Set());
  },

  async "every pill can be read, on the page and on a panel, in both themes"(page) {
    await watching(page, url, token, (lab) => {
      ["degraded", "failed", "installing"].forEach((state, index) => (lab.cluster.nodes[index].state = state));
    });
    await page.evaluate(async (words) => {
      const { pill } = await import("/page/dom.js");
      for (const place of ["main", "#nodes"]) document.querySelector(place).append(...words.map(pill));
    }, `${STATES} ${VERDICTS}`.split(" "));
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      const all = await page.locator(".pill, .tag, .grid span, .head button").evaluateAll(contrasts);
      assert.ok(all.length > 40);
      assert.deepEqual(
        all.filter(([, contrast]) => contrast < 4.5),
        [],
        colorScheme,
      );
      await screenshot(page, `pills-${colorScheme}`);
    }
  },

  async "the focus returns from a log, though the queue has changed behind it"(page) {
    const lab = await watching(page, url, token, (lab) => (lab.jobs = [job("1", "train", "running")]));
    serveLog(lab, lab.jobs[0], ["hello"]);
    await page.getByRole("button", { name: "train" }).press("Enter");
    lab.jobs = [job("1", "train", "succeeded")];
    await sees(page, "#finished li");
    await page.keyboard.press("Escape");
    await hasFocus(page, "#finished button.link");
  },

  async "the focus stays near a button that goes or is disabled"(page) {
    const range = job("3_[3-6%2]", "sweep", "pending");
    const lab = await watching(page, url, token, (lab) => (lab.jobs = [range]));
    await page.getByRole("button", { name: `Cancel job ${range.id}` }).press("Enter");
    await page.getByRole("button", { name: "Cancel the job" }).press("Enter");
    await sees(page, "dialog .notice");
    await hasFocus(page, "dialog button.solid");
    lab.api["POST /jobs/3_%5B3-6%252%5D/cancel"] = () => [202, (lab.jobs = [{ ...range, state: "cancelled" }])[0]];
    await page.keyboard.press("Enter");
    await sees(page, "#finished li");
    await hasFocus(page, "#queue");

    await page.getByRole("button", { name: "Terminate…" }).press("Enter");
    lab.cluster.state = "degraded";
    await sees(page, "#state", "degraded");
    await page.keyboard.press("Escape");
    await hasFocus(page, ".head button.danger");
    lab.cluster.busy = true;
    await hasFocus(page, "main");
  },

  async "a progress bar is redrawn in its place, wherever the pieces are cut"(page) {
    const lab = await watching(page, url, token, (lab) => (lab.jobs = [job("1", "train", "running")]));
    const chunks = [];
    serveLog(lab, lab.jobs[0], chunks);
    await press(page, "train");
    const steps = [
      ["start\r", "start"],
      ["\n\r 10%|#   |\x1b[3", "start\n 10%|#   |"],
      ["2m\r 50%|##  |\x1b[0m", "start\n 50%|##  |"],
      // As tqdm draws an inner bar, and clears it.
      ["\n\rinner 1/9\x1b[A\r 75%|### |", "start\n 75%|### |\ninner 1/9"],
      ["\n\r         \x1b[A\r100%|####|\n\x1b[2K\x1b]0;title\x07ab\bc\n", "start\n100%|####|\nac\n"],
      ["line\n".repeat(500) + "a long bar\rend", `start\n100%|####|\nac\n${"line\n".repeat(500)}end`],
    ];
    for (const [chunk, shown] of steps) {
      chunks.push(chunk);
      await page.waitForFunction((shown) => document.getElementById("log").textContent === shown, shown);
    }
  },

  async "the queue says who has the GPUs, and a lost node's still count"(page) {
    const lab = await watching(page, url, token, (lab) => {
      const own = (id, user, gpus, state = "running") => job(id, `job-${id}`, state, { user, gpus, nodes: gpus / 8 });
      lab.jobs = [own("1", "cleo", 8), own("2", "ana", 16), own("3", "ana", 8), own("4", "cleo", 32, "pending")];
      Object.assign(lab.cluster, { state: "degraded", gpus: { total: 64, free: 24 } });
      Object.assign(lab.cluster.nodes[7], { state: "failed", gpus: 0 });
    });
    await sees(page, "#holders", /^ana\s*24 GPUs\s*cleo\s*8 GPUs$/);
    await sees(page, "#queued li", "ana · 16 GPUs on 2 nodes");
    await sees(page, ".tile", /GPUs free\s*24 of 64/);
    lab.jobs = [];
    await gone(page, "#holders");
    await page.goto(`${url}/#/`);
    await sees(page, ".card footer", "24 of 64 GPUs free");
    await sees(page, ".lead", "64 GPUs");
  },
});
