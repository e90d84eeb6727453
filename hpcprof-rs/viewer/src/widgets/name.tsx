// A name that gives up its least telling parts first where room is short.

import type { JSX } from "preact";

/** They are as short as they get. */
const ALWAYS_WHOLE = ["::{lambda}", "<...>", "()"];

/** Cuts at the `::` and around the `<...>` that are in no bracket. */
function pieces(name: string): string[] {
  const cuts = [0];
  let depth = 0;
  for (const { 0: token, index } of name.matchAll(/operator\s*[^\w\s(]+|::|[<>()]/g)) {
    if (token === "::" && depth === 0) cuts.push(index);
    else if ((token === "<" || token === "(") && depth++ === 0) cuts.push(index);
    else if ((token === ">" || token === ")") && depth > 0 && --depth === 0) cuts.push(index + 1);
  }
  return cuts.map((cut, index) => name.slice(cut, cuts[index + 1])).filter(Boolean);
}

/** Template arguments go first, then namespaces, then the class, and the function's own name last. */
function parts(name: string): [text: string, worth: string][] {
  const loop = /^(loop at )(.*)(:\d+)$/.exec(name);
  if (loop) return loop.slice(1).map((text, index) => [text, index === 1 ? "class" : "own"]);
  const address = name.search(/\+0x[\da-f]+$/);
  if (address > 0)
    return [
      [name.slice(0, address), "class"],
      [name.slice(address), "own"],
    ];
  const all = pieces(name);
  const isScope = (piece: string, index: number): boolean => index === 0 || piece.startsWith("::");
  const own = all.findLastIndex((piece, index) => isScope(piece, index) && piece !== "::{lambda}");
  const owner = all.findLastIndex((piece, index) => index < own && isScope(piece, index));
  const outer: [string, string][] = owner > 0 ? [[all.slice(0, owner).join(""), "outer"]] : [];
  const worth = (piece: string, index: number): string =>
    index === own || ALWAYS_WHOLE.includes(piece) ? "own" : index === owner ? "class" : "arguments";
  const rest = all.map((piece, index): [string, string] => [piece, worth(piece, index)]);
  return [...outer, ...rest.slice(Math.max(owner, 0))];
}

export function Name(props: { text: string; title?: string; class?: string }): JSX.Element {
  return (
    <span class={`fitted ${props.class ?? ""}`} title={props.title ?? props.text}>
      {parts(props.text).map(([text, worth], index) => (
        <span key={index} class={worth}>
          {text}
        </span>
      ))}
    </span>
  );
}
