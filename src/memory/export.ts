// The plaintext export formats: an HTML page and a JSON array.
import type { StoredMemory, StoredMessage } from "./model.js";

const STYLE = `
:root { color-scheme: light dark; --quiet: light-dark(#5b6470, #9aa4b2); --rule: light-dark(#d8dce2, #343a44) }
body { font: 1rem/1.55 system-ui, sans-serif; max-width: 46rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
article { border-top: 1px solid var(--rule); padding: 0.75rem 0 }
h2 { font-size: 1.05rem; margin: 0 }
small, time { color: var(--quiet); font-size: 0.8rem; font-weight: normal }
dt { font-weight: 600; margin-top: 0.75rem }
dd { margin: 0; white-space: pre-wrap }`;

/**
 * Yields the lines of an HTML page. The page loads no resources and runs no scripts, whatever the memories
 * contain.
 */
export async function* renderMemoriesAsHtml(memories: AsyncIterable<StoredMemory>): AsyncIterable<string> {
  yield '<!doctype html><html><meta charset="utf-8"><meta name="viewport" content="width=device-width">';
  yield `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`;
  yield `<title>Memories</title><style>${STYLE.replaceAll("\n", " ")}</style><h1>Memories</h1>`;
  for await (const { cid, session, from, supersedes, expires, messages } of memories) {
    const notes = [
      escapeHtml(cid),
      ...(from ? [`untrusted: shared by ${escapeHtml(from.id)}`] : []),
      ...supersedes.map((older) => `supersedes <a href="#${escapeHtml(older)}">${escapeHtml(older)}</a>`),
      ...(expires ? [`expires ${escapeHtml(expires)}`] : []),
    ];
    yield `<article id="${escapeHtml(cid)}"><h2 dir="auto">${escapeHtml(session ?? "Note")}</h2><small>${notes.join("<br>")}</small><dl>`;
    yield* messages.map(renderMessage);
    yield "</dl></article>";
  }
  yield "</html>";
}

function renderMessage({ role, name, time, content }: StoredMessage): string {
  const when = `${time.slice(0, 16).replace("T", " ")} UTC`;
  return `<dt><bdi>${escapeHtml(name ?? role)}</bdi> <time>${escapeHtml(when)}</time></dt><dd dir="auto">${escapeHtml(content)}</dd>`;
}

/** Escapes text for HTML. Line breaks are escaped too, so that each yielded line stays a single line. */
function escapeHtml(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replace(/[&<>"'\t\n\r]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Yields a JSON array with one memory on each line, so that a large export is never held in memory. */
export async function* renderMemoriesAsJson(memories: AsyncIterable<StoredMemory>): AsyncIterable<string> {
  let previous: string | undefined;
  for await (const memory of memories) {
    yield previous === undefined ? "[" : `${previous},`;
    previous = JSON.stringify({ version: 1, ...memory });
  }
  yield* previous === undefined ? ["[]"] : [previous, "]"];
}
