// The tables, the pane, the address and the search.

import assert from "node:assert/strict";
import {
  chooseMetric,
  expectText,
  openAfresh,
  openView,
  paneFigures,
  rows,
  runChecks,
  settled,
} from "./browser.js";

/** @typedef {import("./browser.js").Page} Page */

const ROWS_TRIED = 7;
const bare = (text = "") => text.replace(/[\s·]/g, "");

/** @type {(page: Page) => Promise<void>} */
async function expectPaneLikeRow(page) {
  const { total, self } = await paneFigures(page);
  const row = page.locator("main [aria-selected=true]");
  const cells = await row.locator(".cell.shared").allTextContents();
  const figures = cells.map((text) => bare(text) || "0");
  assert.deepEqual([bare(total), bare(self)], figures, await row.innerText());
  const name = await row.locator(".fitted").textContent();
  // A caller's row has the cost of the function at the top, which the pane then names first.
  const names = await page.locator("aside :is(h2, .scope .fitted)").allTextContents();
  assert(names.includes(name ?? ""), `${name} is not in ${names}`);
}

/** @type {(page: Page) => Promise<unknown>} */
async function screen(page) {
  await settled(page);
  return page.evaluate(() => [
    document.querySelector("main")?.textContent,
    [...document.querySelectorAll("main [role=row]")].map(
      (it) => `${it.ariaSelected} ${it.ariaExpanded}`,
    ),
    document.querySelector("aside > section")?.textContent,
    /** @type {HTMLCanvasElement | null} */ (document.querySelector("main canvas"))?.toDataURL(),
  ]);
}

/** Both after Back from another view, and from a copy of the address. @type {(page: Page) => Promise<void>} */
async function expectKept(page) {
  const before = await screen(page);
  await openView(page, "Overview");
  await page.evaluate(() => history.back());
  await page.getByRole("main", { name: "Overview" }).waitFor({ state: "detached" });
  assert.deepEqual(await screen(page), before);
  await openAfresh(page, await page.evaluate(() => location.hash));
  assert.deepEqual(await screen(page), before);
}

await runChecks({
  async countsInPane(page, { call, bytes }) {
    await chooseMetric(page, "mpi-bytes");
    for (const view of ["Top-down", "Bottom-up", "Flat", "Communication"]) {
      await openView(page, view);
      await rows(page, call).first().click();
      assert.equal((await paneFigures(page)).total?.split(" · ")[0], bytes, view);
    }
  },

  async paneFollowsRows(page) {
    for (const view of ["Bottom-up", "Flat"]) {
      await openView(page, view);
      await page.locator("[role=treegrid]").press("Home");
      for (let step = 0; step < ROWS_TRIED; step++) {
        await expectPaneLikeRow(page);
        await page.keyboard.press("ArrowRight");
        await settled(page);
        await page.keyboard.press("ArrowDown");
      }
    }
  },

  async addressKeepsTheScreen(page) {
    await openView(page, "Top-down");
    await page.locator("main [aria-expanded=false] .twisty").first().click();
    await page.locator("main [aria-expanded=true] .twisty").nth(1).click();
    await expectKept(page);

    await openView(page, "Bottom-up");
    for (const row of [1, 0]) await page.locator("[aria-level='1'] .twisty").nth(row).click();
    await page.locator("[aria-level='2']").first().click();
    await expectKept(page);

    await openView(page, "Flat");
    await page.locator("[aria-level='1']").first().click();
    await expectText(page, "aside", "all its functions");
    await expectKept(page);

    await openView(page, "Flame graph");
    await page.locator(".flame canvas").click({ position: { x: 5, y: 55 } });
    await page.getByRole("button", { name: "Reset zoom" }).click();
    await expectKept(page);
  },

  async searchFindsWhatIsShown(page, { also }) {
    const names = new Set(also);
    const views = {
      Overview: ".hot .fitted",
      Flat: ".row .fitted",
      Communication: ".row .name > *",
    };
    for (const [view, selector] of Object.entries(views)) {
      await openView(page, view);
      for (const name of await page.locator(`main ${selector}`).allTextContents()) names.add(name);
    }
    assert(names.size > also.length + 5, `${[...names]}`);
    for (const name of names) {
      await page.getByRole("searchbox").fill(name);
      await settled(page);
      assert.match(await page.locator("output").innerText(), /^[1-9][\d,]* found/, name);
    }
    await page.getByRole("searchbox").fill("no such name");
    await expectText(page, "output", "nothing found");
  },

  async typicalSize(page, { call, size }) {
    await openView(page, "Communication");
    const headings = await page.getByRole("columnheader").allTextContents();
    const cells = await rows(page, call).first().getByRole("gridcell").allTextContents();
    assert.equal(cells[headings.indexOf("typical size")], size);
  },

  /** Whatever is cut short, each function's own name and every figure is whole and in view. */
  async longNamesAreReadable(page, { own }) {
    for (const view of ["Overview", "Top-down", "Bottom-up", "Flat", "Communication"]) {
      await openView(page, view);
      const cut = await page
        .locator("main :is(.fitted .own, .cell), .costs dd")
        .evaluateAll((all) =>
          all.flatMap((it) => {
            const around = (it.closest(".fitted, main, aside") ?? it).getBoundingClientRect();
            const isCut =
              it.scrollWidth > it.clientWidth + 1 ||
              it.getBoundingClientRect().right > around.right + 1;
            return isCut ? [it.textContent] : [];
          }),
        );
      assert.deepEqual(cut, [], view);
      if (view !== "Communication") await expectText(page, "main .fitted .own", own);
    }
    await openView(page, "Bottom-up");
    await rows(page, own).first().click();
    await expectPaneLikeRow(page);
    assert(await page.locator("aside h2").evaluate((it) => it.scrollHeight <= it.clientHeight + 1));
  },

  async totalOfMetric(page, { metric, seconds }) {
    await chooseMetric(page, metric);
    await openView(page, "Flame graph");
    const [figure, unit] = (await paneFigures(page)).total?.split(" ") ?? [];
    const shown = Number(figure) / (unit === "ms" ? 1000 : 1);
    assert(Math.abs(shown / seconds - 1) < 0.006, `${figure} ${unit}, not ${seconds} s`);
  },

  /** On a crowded machine, findings about that come before it. */
  async firstFindingShowsSource(page, { about, file, code }) {
    await page.locator(".ranked button:enabled", { hasText: about }).first().click();
    await expectText(page, ".source h3", file);
    const line = page.locator(".line", { has: page.locator("[aria-current=true]") });
    assert.match(await line.innerText(), new RegExp(code));
  },
});
