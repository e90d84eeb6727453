// Opens a page from file:// in a headless browser, and fails on any console error or request.
// The browser is Chromium, or Firefox with VIEWER_BROWSER=firefox.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

/** @type {(...names: string[]) => string} */
function installed(...names) {
  const script = names.map((name) => `command -v ${name}`).join(" || ");
  return execFileSync("sh", ["-c", script]).toString().trim();
}

/** The channel is that of a Firefox without Playwright's patches. */
const launch = () =>
  process.env.VIEWER_BROWSER === "firefox"
    ? firefox.launch({
        executablePath: installed("firefox-esr", "firefox"),
        channel: "moz-firefox",
      })
    : chromium.launch({ executablePath: installed("chromium"), args: ["--disable-gpu"] });

/**
 * @param {string | undefined} path
 * @param {(page: Page) => Promise<void>} steps
 */
export async function visit(path, steps) {
  assert(path, "name the page to open");
  const browser = await launch();
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
    const address = pathToFileURL(path).href;
    /** @type {string[]} */
    const faults = [];
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
    page.on(
      "request",
      (request) => request.url().startsWith(address) || faults.push(request.url()),
    );
    await page.goto(address);
    await settled(page);
    await steps(page).finally(() => assert.deepEqual(faults, []));
  } finally {
    await browser.close();
  }
}

/** @typedef {(page: Page, wanted: any) => Promise<void>} Check */

/**
 * Runs what the command line names: a page, then each check's name and what it expects, as JSON.
 * @type {(checks: Record<string, Check>) => Promise<void>}
 */
export async function runChecks(checks) {
  const [, , path, given = "{}"] = process.argv;
  await visit(path, async (page) => {
    for (const [name, wanted] of Object.entries(JSON.parse(given))) {
      const check = checks[name];
      assert(check, `no check is called ${name}`);
      await openAfresh(page, "");
      await check(page, wanted);
    }
  });
}

/** As when an address is pasted in a new tab. @type {(page: Page, hash: string) => Promise<void>} */
export async function openAfresh(page, hash) {
  await page.evaluate((hash) => history.replaceState(null, "", hash || "#"), hash);
  await page.reload();
  await settled(page);
}

/** Waits until the page has its data and has painted it. @type {(page: Page) => Promise<void>} */
export async function settled(page) {
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  await page.evaluate(painted);
  await page.locator("[aria-busy=true]").first().waitFor({ state: "detached" });
  await page.evaluate(painted);
}

/** @type {(page: Page, title: string) => Promise<void>} */
export async function openView(page, title) {
  await page.locator("nav").getByRole("button", { name: title }).click();
  await page.getByRole("main", { name: title }).waitFor();
  await settled(page);
}

/** @type {(page: Page, name: string) => Promise<void>} */
export async function chooseMetric(page, name) {
  await page.getByLabel("Metric").selectOption(name);
  await settled(page);
}

/** The rows that are on screen. @type {(page: Page, text?: string | RegExp) => import("playwright-core").Locator} */
export function rows(page, text) {
  return page.locator("main .row:not(.heading)", { hasText: text });
}

/** The figures of the pane, by their names. @type {(page: Page) => Promise<Record<string, string>>} */
export async function paneFigures(page) {
  await settled(page);
  const texts = await page.locator("aside .costs :is(dt, dd)").allTextContents();
  return Object.fromEntries(texts.flatMap((it, at) => (at % 2 ? [] : [[it, texts[at + 1] ?? ""]])));
}

/** Each row of the canvas's pixels: `r,g,b`, or "" where nothing is painted. @type {(page: Page) => Promise<string[][]>} */
export async function pixels(page) {
  const text = await page.locator("main canvas").evaluate((element) => {
    const canvas = /** @type {HTMLCanvasElement} */ (element);
    const { width, height } = canvas;
    const data = canvas.getContext("2d")?.getImageData(0, 0, width, height).data ?? [];
    const colour = (/** @type {number} */ at) =>
      data[at + 3] ? `${data[at]},${data[at + 1]},${data[at + 2]}` : "";
    const line = (/** @type {number} */ y) =>
      Array.from({ length: width }, (_, x) => colour(4 * (y * width + x))).join(" ");
    return Array.from({ length: height }, (_, y) => line(y)).join("\n");
  });
  return text.split("\n").map((line) => line.split(" "));
}

/** The colour that a legend gives to a label. @type {(page: Page, label: string) => Promise<string>} */
export async function legendColour(page, label) {
  const swatch = page.locator(".legend li", { hasText: label }).first().locator("i");
  const colour = await swatch.evaluate((it) => getComputedStyle(it).backgroundColor);
  return colour.replace(/[^\d,]/g, "");
}

/** @type {(page: Page, selector: string, text: string | RegExp) => Promise<void>} */
export async function expectText(page, selector, text) {
  await page.locator(selector, { hasText: text }).first().waitFor();
}

/** @type {(page: Page, name: string) => Promise<void>} */
export async function expectSelected(page, name) {
  await page.locator("aside h2").getByText(name, { exact: true }).waitFor();
}

/** Selects the costliest function that a search finds. @type {(page: Page, text: string) => Promise<void>} */
export async function find(page, text) {
  await page.keyboard.press("/");
  await page.keyboard.type(text);
  await expectText(page, "output", /\d found/);
  await page.keyboard.press("Enter");
  await page.keyboard.press("Escape");
}

/** Fails unless an action changes what a canvas shows. @type {(page: Page, action: () => Promise<unknown>) => Promise<void>} */
export async function expectRepaint(page, action) {
  const canvas = await page
    .locator("main canvas")
    .evaluateHandle((it) => /** @type {HTMLCanvasElement} */ (it));
  const before = await canvas.evaluate((it) => it.toDataURL());
  await action();
  await page.waitForFunction(({ canvas, before }) => canvas.toDataURL() !== before, {
    canvas,
    before,
  });
}
