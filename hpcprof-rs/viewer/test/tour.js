// Uses every view of any page, in light and dark, and prints the text of each as JSON.

import { expectRepaint, openView, visit } from "./browser.js";

const MOST_SCREENS = 20;

/**
 * Only the rows on screen are in the document, and which they are depends on the selection and so
 * on the samples. This reads a view's table from its top.
 * @type {(page: import("./browser.js").Page) => Promise<string>}
 */
const scrollThrough = (page) =>
  page.locator("main :is([role=grid], [role=treegrid])").evaluateAll(async (tables, most) => {
    let text = "";
    for (const table of tables) {
      const screens = Math.min(most, table.scrollHeight / table.clientHeight);
      for (let screen = 0; screen < screens; screen++) {
        table.scrollTop = screen * table.clientHeight;
        await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
        text += ` ${table.textContent}`;
      }
    }
    return text;
  }, MOST_SCREENS);

await visit(process.argv[2], async (page) => {
  /** @type {Record<string, string>} */
  const texts = {};
  for (const title of await page.locator("nav button").allTextContents()) {
    await openView(page, title);
    await page.locator("main canvas, main [role=row], main .card").first().waitFor();
    await page.locator("[aria-busy=true]").first().waitFor({ state: "detached" });
    const rows = await scrollThrough(page);
    // The parts of a name are boxes, and so lines of their own.
    const text = (await page.locator("#app").innerText()).replaceAll("\n::", "::");
    texts[title] = `${text}${rows}`.replace(/\s+/g, " ");
    for (const key of ["ArrowDown", "ArrowRight", "h", "Enter", "+", "ArrowUp", "Escape"]) {
      await page.keyboard.press(key);
    }
  }
  await openView(page, "Top-down");
  for (const metric of (await page.locator("select option").allTextContents()).reverse()) {
    await page.getByLabel("Metric").selectOption(metric);
    await page.getByRole("button", { name: `${metric} self` }).waitFor();
  }
  await openView(page, "Flame graph");
  await expectRepaint(page, () => page.emulateMedia({ colorScheme: "dark" }));
  await page.locator("html[data-theme=dark]").waitFor();
  console.log(JSON.stringify(texts));
});
