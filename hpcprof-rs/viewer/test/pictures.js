// The timeline and the matrix.

import assert from "node:assert/strict";
import {
  expectText,
  legendColour,
  openAfresh,
  openView,
  paneFigures,
  pixels,
  rows,
  runChecks,
  settled,
} from "./browser.js";

/** @typedef {import("./browser.js").Page} Page */

/** @type {(page: Page) => Promise<{ width: number, height: number }>} */
async function canvasSize(page) {
  return (await page.locator("main canvas").boundingBox()) ?? assert.fail("no canvas");
}

await runChecks({
  /** In every rank's row the phases come in order, with no blank from the first to the last. */
  async everyRanksPhases(page, { ranks, phases }) {
    await openView(page, "Timeline");
    const colours = [];
    for (const phase of phases) colours.push(await legendColour(page, phase));
    const lines = await pixels(page);
    const order = colours.join(" ");
    let [painted, all] = [0, 0];
    for (let rank = 0; rank < ranks; rank++) {
      const line = lines[Math.floor(((rank + 0.4) * lines.length) / ranks)] ?? [];
      const own = line.filter((it) => order.split(" ").includes(it));
      assert.equal([...new Set(own)].join(" "), order, `rank ${rank}`);
      const between = line.slice(line.indexOf(own[0] ?? ""), line.lastIndexOf(own.at(-1) ?? ""));
      painted += between.filter(Boolean).length;
      all += between.length;
    }
    assert(painted > 0.9 * all, `${painted} of ${all} pixels are painted`);
  },

  /** A function that only one rank of thousands runs has its share of the picture. */
  async oneRankAmongMany(page, { name, rank, ranks }) {
    await openView(page, "Timeline");
    const [colour, lines] = [await legendColour(page, name), await pixels(page)];
    const found = [...lines.keys()].filter((y) => lines[y]?.includes(colour));
    assert.equal(found.length, 1);
    assert(Math.abs(Number(found[0]) - (rank / ranks) * lines.length) <= 1, `line ${found}`);
  },

  async stretchFiltersTheTables(page, { from, to, inside, outside }) {
    await openView(page, "Timeline");
    const [canvas, { width }] = [page.locator("main canvas"), await canvasSize(page)];
    const [sourcePosition, targetPosition] = [from, to].map((it) => ({ x: it * width, y: 30 }));
    await canvas.dragTo(canvas, { sourcePosition, targetPosition });
    await openView(page, "Bottom-up");
    await expectText(page, ".banner", /only of [\d.]+ s to [\d.]+ s/);
    await rows(page, inside).click();
    assert.match((await paneFigures(page)).self ?? "", /100\.0%/);
    assert.equal(await rows(page, outside).count(), 0);
    await page.getByRole("button", { name: "Show the whole run" }).click();
    await rows(page, outside).waitFor();
  },

  /** The heaviest pair stands out of the whole picture, and clicks lead to its own square. */
  async matrixLeadsToOnePair(page, { from, to, ranks, bytes }) {
    await openView(page, "Matrix");
    const squares = await pixels(page);
    const size = ranks / squares.length;
    assert(
      squares.every((line, index) => line[index]),
      "the neighbours' diagonal",
    );
    assert.equal(squares.flat().filter(Boolean).length, 3 * squares.length + 1);
    assert(squares[Math.floor(from / size)]?.[Math.floor(to / size)]);
    const first = page.locator(".matrix tr").nth(1);
    assert.deepEqual(await first.locator("td").allTextContents(), [`${from}`, `${to}`, bytes]);

    const canvas = page.locator("main canvas");
    const lone = async () => {
      await settled(page);
      const [lines, { width }] = [await pixels(page), await canvasSize(page)];
      const y = lines.findIndex((line) => line.some(Boolean));
      const middle = (index = 0) => ((index + 0.5) * width) / lines.length;
      return { position: { x: middle(lines[y]?.findIndex(Boolean)), y: middle(y) } };
    };
    const scale = (await canvasSize(page)).width / ranks;
    await canvas.click({ position: { x: to * scale, y: from * scale } });
    await canvas.click(await lone());
    await page.waitForFunction(() => location.hash.includes("span=128"));
    await openAfresh(page, await page.evaluate(() => location.hash));
    await canvas.hover(await lone());
    await expectText(page, "[role=tooltip]", `${bytes}from rank ${from}, to rank ${to}`);
  },
});
