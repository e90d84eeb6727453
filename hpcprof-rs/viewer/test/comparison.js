// The page of a comparison.

import assert from "node:assert/strict";
import {
  expectText,
  legendColour,
  openView,
  paneFigures,
  pixels,
  rows,
  runChecks,
} from "./browser.js";

await runChecks({
  async warnsOfKilledRun(page) {
    await expectText(page, ".banner.caution", /new run .* did not finish/);
    assert.doesNotMatch(await page.locator(".changes").innerText(), /\bfaster\b/i);
    assert(!(await pixels(page)).flat().includes(await legendColour(page, "faster")));
  },

  async namesTheSides(page, { base, ideal }) {
    await expectText(page, "header p", base);
    assert.deepEqual(await page.locator("select option").allTextContents(), ["new", "ideal"]);
    assert.equal((await paneFigures(page)).ideal, ideal);
  },

  /** Each change is a label, a figure and a function, as the text has them. */
  async showsTheTextsChanges(page, { changes }) {
    const list = page.locator(".changes li");
    assert.equal(await list.count(), changes.length);
    const painted = new Set((await pixels(page)).flat());
    for (const label of ["slower", "unclear"]) {
      assert(painted.has(await legendColour(page, label)), `nothing in the graph is ${label}`);
    }
    await openView(page, "Top-down");
    for (const [index, [label, figure, name]] of changes.entries()) {
      const item = list.nth(index);
      assert.deepEqual(await item.locator("em, b").allTextContents(), [`${figure} s`, label]);
      await item.getByRole("button").click();
      assert.equal((await paneFigures(page))[label], `${figure} s`);
      assert.equal(await page.locator("aside h2").innerText(), name);
      const row = rows(page).and(page.locator("[aria-selected=true]"));
      assert.equal(await row.locator(".cell").last().innerText(), `${label} ${figure} s`);
    }
  },
});
