// A benchmark, not a test: the milliseconds that a page takes to open and to answer each action.

import { statSync } from "node:fs";
import { openView, visit } from "./browser.js";

const REPEATS = 15;
const path = process.argv[2] ?? "";

await visit(path, async (page) => {
  const painted = () =>
    page.evaluate(async () => {
      await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
      return performance.now();
    });
  /** @type {(name: string, action: () => Promise<unknown>, repeats?: number) => Promise<void>} */
  const time = async (name, action, repeats = 1) => {
    const times = [];
    for (let repeat = 0; repeat < repeats; repeat++) {
      const start = performance.now();
      await action();
      await painted();
      times.push(Math.round(performance.now() - start));
    }
    times.sort((a, b) => a - b);
    console.log(`${name}: median ${times[repeats >> 1]}, worst ${times.at(-1)}`);
  };

  const shown = await page.evaluate(() => performance.getEntriesByName("shown")[0]?.startTime);
  console.log(`${statSync(path).size} bytes, first screen at ${shown?.toFixed()}`);
  console.log(await page.locator("header p, footer").allTextContents());
  const titles = await page.locator("nav button").allTextContents();
  for (const [index, title] of [...titles.entries()].slice(1)) {
    await time(`open ${title}`, async () => {
      await page.keyboard.press(String(index + 1));
      await page.locator("main canvas, main [role=row]").first().waitFor();
      await page.locator("[aria-busy=true]").first().waitFor({ state: "detached" });
    });
    const key = title === "Timeline" ? "+" : "ArrowDown";
    await time(`  ${key}`, () => page.keyboard.press(key), REPEATS);
  }
  await openView(page, "Flame graph");
  await page.keyboard.press("/");
  await time("type in the search", () => page.keyboard.press("e"), 3);
});
