// Unpacks the data that the first screen does not need.
// Each part is gzipped JSON in base64, so no text of a profile is markup.

import { useEffect, useState } from "preact/hooks";

const unpacked = new Map<string, Promise<unknown>>();

/** The first screen is drawn while the browser still reads the parts that follow the script. */
export const wholeFileRead = new Promise<unknown>((done) =>
  addEventListener("DOMContentLoaded", done),
);

async function unpack(name: string): Promise<unknown> {
  await wholeFileRead;
  const text = atob(document.getElementById(`part-${name}`)?.textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

export function loadPart<T>(name: string): Promise<T> {
  const part = unpacked.get(name) ?? unpack(name);
  unpacked.set(name, part);
  return part as Promise<T>;
}

/** The part, once it is unpacked. Without a name, nothing is. */
export function usePart<T>(name: string | null): T | undefined {
  const [loaded, setLoaded] = useState<Record<string, T>>({});
  useEffect(() => {
    if (name === null) return;
    loadPart<T>(name).then((part) => setLoaded((before) => ({ ...before, [name]: part })));
  }, [name]);
  return name === null ? undefined : loaded[name];
}
