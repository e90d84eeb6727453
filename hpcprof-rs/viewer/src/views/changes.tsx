// A comparison: the ranked causes and symptoms.

import type { JSX } from "preact";
import { pick } from "../state/address.ts";
import type { ViewProps } from "../state/session.ts";

export function Changes({ session }: ViewProps): JSX.Element | null {
  const { page, selection, choose } = session;
  if (!page.comparison) return null;
  const { facts, verdict, notes, changes } = page.comparison;
  return (
    <section class="changes">
      {facts.map(([heading, list]) => (
        <p key={heading}>
          <b>{heading}</b> {list.join(" · ")}
        </p>
      ))}
      {verdict && <p class="verdict">{verdict}</p>}
      <ol class="ranked">
        {changes.map((change, index) => (
          <li key={index}>
            <button
              type="button"
              aria-current={change.context === selection.context}
              onClick={() => choose(pick(change.context))}
            >
              <b class={change.established ? (change.seconds < 0 ? "gain" : undefined) : "muted"}>
                {change.figure}
              </b>
              <span>
                <em class={change.label}>{change.label}</em>
                {change.name}
                <small>{[change.interval, ...change.evidence].join(" · ")}</small>
              </span>
            </button>
          </li>
        ))}
      </ol>
      <p class="muted">{notes.join(" ")}</p>
    </section>
  );
}
