// Clicks, searches and zooms in the page of tests/programs/viewer/awkward_names.cc.

import assert from "node:assert/strict";
import { expectRepaint, expectSelected, expectText, find, openView, visit } from "./browser.js";

const [, , path, markup = ""] = process.argv;
const FLAME_ROW = 22;

/** @typedef {(page: import("./browser.js").Page) => Promise<void>} Steps */

/** @type {Steps} */
async function namesStayText(page) {
  await page.locator(".hot", { hasText: markup }).click();
  await expectSelected(page, markup);
  await expectText(page, "[aria-selected=true]", markup);
  assert.equal(await page.locator("img").count(), 0);

  await find(page, "spin");
  await expectText(page, ".line.costly", "// the hot line <b>");
  await page.getByRole("document", { name: "Source" }).press("Home");
  await expectText(
    page,
    ".line",
    '</script><script>console.error("source ran")</script><!-- "quoted"',
  );
}

/** @type {Steps} */
async function selectionIsSharedAndKept(page) {
  await find(page, "operator<<");
  for (const view of ["Top-down", "Flat", "Bottom-up"]) {
    await openView(page, view);
    await expectText(page, "[aria-selected=true]", "operator<<");
  }
  // The main thread spins for 0.8 s in it, and the worker for 0.2 s.
  await expectText(page, ".spread", /1\.[4-7]\d× the mean on .*thread 0/);
  await page.reload();
  await expectSelected(page, "operator<<");
  await expectText(page, "[aria-selected=true]", "operator<<");
}

/** Even views that follow each other with no pause for a timer. @type {Steps} */
async function backStepsThroughViews(page) {
  for (const title of ["Top-down", "Flat", "Bottom-up"]) {
    const tab = page.locator("nav").getByRole("button", { name: title });
    await tab.dispatchEvent("click");
    assert.match(await page.evaluate(() => location.hash), new RegExp(`view=${title}`, "i"));
  }
  for (const title of ["Flat", "Top-down", "Bottom-up"]) {
    await page.goBack();
    await page.getByRole("main", { name: title }).waitFor();
    await expectSelected(page, "operator<<");
  }
}

/** @type {Steps} */
async function tablesSortAndExpand(page) {
  const firstRow = "[aria-level]:first-child";
  await expectText(page, firstRow, "spin");
  await page.keyboard.press("ArrowRight");
  await expectText(page, "[aria-level='2']", "main");
  await page.getByRole("button", { name: "cpu total" }).click();
  await page.keyboard.press("Tab");
  await expectText(page, "[aria-sort=descending]", "cpu total");
  await page.locator("[role=treegrid]").press("Home");
  await page.locator(firstRow, { hasNotText: "spin" }).waitFor();

  await openView(page, "Top-down");
  await find(page, "main");
  await page.getByRole("button", { name: "Expand the hot path" }).click();
  await expectText(page, "aside h2", /^loop at awkward_names.cc:13$/);
}

/** @type {Steps} */
async function flameGraphZooms(page) {
  await page.evaluate(() => location.assign("#view=flame"));
  await expectSelected(page, "[program]");
  const graph = page.locator(".flame canvas");
  await expectRepaint(page, () => graph.click({ position: { x: 30, y: 1.5 * FLAME_ROW } }));
  await page.waitForURL(/zoom=/);
  await page.locator("aside h2", { hasNotText: "[program]" }).waitFor();
  await expectRepaint(page, () => page.keyboard.press("Escape"));
  await page.keyboard.press("ArrowUp");
  await expectSelected(page, "[program]");
  await expectRepaint(page, () => page.getByRole("searchbox").fill("a;b"));
  await expectText(page, "output", "1 found");
  await page.getByRole("searchbox").press("Escape");
}

/** @type {Steps} */
async function timelineZooms(page) {
  await openView(page, "Timeline");
  await expectText(page, ".tracks span", "thread 1");
  await expectText(page, ".legend", "operator<<");
  await expectRepaint(page, () => page.getByRole("slider").fill("1"));
  const canvas = page.locator(".timeline canvas");
  const [sourcePosition, targetPosition] = [
    { x: 20, y: 20 },
    { x: 200, y: 24 },
  ];
  await expectRepaint(page, () => canvas.dragTo(canvas, { sourcePosition, targetPosition }));
  await page.waitForURL(/right=0\.\d/);
  await expectRepaint(page, () => page.getByRole("button", { name: "Reset zoom" }).click());
}

await visit(path, async (page) => {
  await namesStayText(page);
  await selectionIsSharedAndKept(page);
  await backStepsThroughViews(page);
  await tablesSortAndExpand(page);
  await flameGraphZooms(page);
  await timelineZooms(page);
  await page.evaluate(() => location.assign("#view=flat&context=99999&zoom=-1&metric=x&left=y"));
  await expectSelected(page, "[program]");
});
