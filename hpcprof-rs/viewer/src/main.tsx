import { render } from "preact";
import { loadPart, wholeFileRead } from "./data/parts.ts";
import type { Metric, Page } from "./data/schema.ts";
import { Tree } from "./data/tree.ts";
import { App } from "./views/app.tsx";

const shell = document.getElementById("app") as HTMLElement;

function show(page: Page): void {
  shell.querySelector(":scope > span")?.remove();
  render(<App page={page} tree={new Tree(page)} />, shell);
  requestAnimationFrame(() => setTimeout(() => performance.mark("shown")));
}

async function open(): Promise<void> {
  const page: Page = JSON.parse(document.getElementById("page")?.textContent ?? "");
  document.title = page.title;
  // An address may ask for a metric that has not been read yet.
  if (page.comparison || !location.hash.includes("=")) show(page);
  await wholeFileRead;
  if (!document.getElementById("end")) throw new Error("the file was cut short");
  if (!page.comparison) {
    show({ ...page, metrics: [...page.metrics, ...(await loadPart<Metric[]>("metrics"))] });
  }
  shell.removeAttribute("aria-busy");
}

open().catch((error: unknown) => {
  render(null, shell);
  shell.textContent = `This page's data cannot be read (${error}). Copy the file again.`;
});
