// Finds likely mistakes in a constitution. Each one is valid, so without a warning it would silently do
// nothing.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { parseGlobEntry } from "../../policy/constitution/denied-paths.js";
import type { Constitution } from "../../policy/constitution/model.js";
import { unknownKeywords } from "../../policy/tools/argument-schemas.js";
import { matchesNothing } from "../../sandbox/boundary/denied.js";

/** Returns one sentence for each likely mistake. */
export function findPolicyWarnings({ files, tools, servers, credentials }: Constitution): string[] {
  const names = Object.keys(servers);
  const prefixes = names.map((name) => `${name}__`);
  // Coding agents put `mcp__` before the tools of the servers that they start themselves.
  const known = [...prefixes, "lorica__", "mcp__"];
  const hasWrongPrefix = (tool: string): boolean =>
    !known.some((prefix) => tool.startsWith(prefix)) &&
    (/^[^*]+__/.test(tool) || names.some((name) => tool.startsWith(`${name}_`) && tool !== `${name}_*`));
  const misnamed =
    names.length > 0 ? [...tools.allow, ...tools.ask, ...tools.deny].filter(hasWrongPrefix) : [];
  return [
    ...findDeniedPathWarnings(files.deny),
    ...Object.entries(credentials).flatMap(findCredentialWarnings),
    ...Object.entries(tools.schemas).flatMap(([tool, schema]) =>
      unknownKeywords(schema).map(
        (key) => `in the schema of ${tool}, ${key} is not a JSON Schema keyword, and has no effect`,
      ),
    ),
    ...misnamed.map(
      (tool) => `${tool} is not a tool of any server; their tools start with ${prefixes.join(" or ")}`,
    ),
  ];
}

/** Returns one sentence for each denied path or glob that matches no file. */
export function findDeniedPathWarnings(entries: readonly string[]): string[] {
  return entries.flatMap((entry) => {
    const glob = parseGlobEntry(entry);
    if (glob ? !matchesNothing(glob) : existsSync(entry)) return [];
    const fault = glob ? "matches nothing" : "does not exist";
    return `${resolve(entry)} is denied, but ${fault}; check its spelling`;
  });
}

function findCredentialWarnings([name, { url, allow }]: [
  string,
  Constitution["credentials"][string],
]): string[] {
  const base = new URL(url).pathname.replace(/\/$/, "");
  return allow
    .filter(({ path }) => !path.startsWith(base) && !base.startsWith(path.replace(/\*.*/, "")))
    .map(({ path }) => `credentials.${name}.allow takes whole paths, and ${path} is not under ${base}`);
}
