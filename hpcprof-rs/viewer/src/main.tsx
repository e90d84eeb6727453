import { render } from "preact";
import { loadPart, wholeFileRead } from "./data/parts.ts";
import type { Page } from "./data/schema.ts";
import { Tree } from "./data/tree.ts";
import { App } from "./views/app.tsx";

const shell = document.getElementById("app") as HTMLElement;

async function open(): Promise<void> {
  const page = await loadPart<Page>("page");
  document.title = page.title;
  shell.replaceChildren();
  render(<App page={page} tree={new Tree(page)} />, shell);
  await wholeFileRead;
  if (!document.getElementById("end")) throw new Error("the file was cut short");
}

open().catch((error: unknown) => {
  render(null, shell);
  shell.textContent = `This page's data cannot be read (${error}). Copy the file again.`;
});
