// The HTML template around a report's data. Its text is part of the report format and must not change: the
// verifier fills in the template again, and requires the file to match it exactly.

import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { printableJson } from "../../base/display.js";
import { builtFile } from "../../base/installation.js";

export const DATA_START = '<script type="application/x-ndjson" id="evidence">\n';
export const PAGE_END = "</script>\n</body>\n</html>\n";
export const REPORT_BYTES_MAX = 256 * 1024 * 1024;

/** Text that would end an inline script or style early, or make a browser read past its end. */
const BREAKS_OUT = /<\/(?:script|style)|<!--/i;

interface PageCode {
  readonly style: string;
  readonly script: string;
  readonly licences: string;
}

function pageStart({ style, script, licences }: PageCode): string {
  const source = (text: string): string => `'sha256-${hash("sha256", text, "base64")}'`;
  const policy = `default-src 'none'; script-src ${source(script)}; style-src ${source(style)}; base-uri 'none'; form-action 'none'`;
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Lorica report</title>
<style>${style}</style>
<script>${script}</script>
<script type="text/plain" id="licences">${licences}</script>
</head>
<body>
<main id="page">
<h1>Lorica report</h1>
<noscript><p class="notice warn">Scripts are off. This page shows only what it has checked, so it shows nothing.</p></noscript>
<p>Nothing has been checked yet. If that does not change, check this file with <code>lorica verify --report FILE</code>.</p>
</main>
${DATA_START}`;
}

/** Returns everything that precedes the data in a report written by this version of Lorica. */
export function ownPageStart(): string {
  // `builtFile` finds these files from the bundled command too. Line ends are normalized, as a browser would.
  const built = (name: string): string =>
    readFileSync(builtFile(`web/${name}`), "utf8").replace(/\r\n?/g, "\n");
  return pageStart({
    style: built("report.css"),
    script: built("report.js"),
    licences: built("report.licences.txt"),
  });
}

/**
 * True if `text` is the template with no added markup. The script and style inside it may be any version's.
 */
export function isPageStart(text: string): boolean {
  const between = (start: string, end: string): string => {
    const at = text.indexOf(start) + start.length;
    return text.slice(at, text.indexOf(end, at));
  };
  const code = {
    style: between("<style>", "</style>"),
    script: between("</style>\n<script>", "</script>"),
    licences: between('</script>\n<script type="text/plain" id="licences">', "</script>"),
  };
  return !Object.values(code).some((part) => BREAKS_OUT.test(part)) && text === pageStart(code);
}

/**
 * Escapes JSON so that it has the same value, but contains nothing that a browser or terminal would
 * interpret.
 */
export function escapeDataLine(json: string): string {
  return printableJson(json).replaceAll("<", "\\u003c");
}
