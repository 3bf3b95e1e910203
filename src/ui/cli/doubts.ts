// What a constitution may well say by mistake. Each is valid, and would fail in silence.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { idleKeysOf } from "../../policy/constitution/argument-schemas.js";
import { globOf } from "../../policy/constitution/denied-paths.js";
import type { Constitution } from "../../policy/constitution/model.js";
import { matchesNothing } from "../../sandbox/boundary/denied.js";

export function doubtsAboutDenied(entries: readonly string[]): string[] {
  return entries.flatMap((entry) => {
    const glob = globOf(entry);
    if (glob ? !matchesNothing(glob) : existsSync(entry)) return [];
    const fault = glob ? "matches nothing" : "does not exist";
    return `lorica: ${resolve(entry)} is denied, but ${fault}; check its spelling`;
  });
}

export function doubtsAbout({ files, tools, servers, credentials }: Constitution): string[] {
  const names = Object.keys(servers);
  const prefixes = names.map((name) => `${name}__`);
  const known = [...prefixes, "lorica__", "mcp__"]; // The last is how coding agents name their own servers' tools.
  const isAstray = (tool: string): boolean =>
    !known.some((prefix) => tool.startsWith(prefix)) &&
    (/^[^*]+__/.test(tool) || names.some((name) => tool.startsWith(`${name}_`) && tool !== `${name}_*`));
  const astray = names.length > 0 ? [...tools.allow, ...tools.ask, ...tools.deny].filter(isAstray) : [];
  return [
    ...doubtsAboutDenied(files.deny),
    ...Object.entries(credentials).flatMap(doubtsAboutRoute),
    ...Object.entries(tools.schemas).flatMap(([tool, schema]) =>
      idleKeysOf(schema).map(
        (key) => `lorica: in the schema of ${tool}, ${key} is no keyword, and asks for nothing`,
      ),
    ),
    ...astray.map((tool) => `lorica: ${tool} is no server's tool; those start with ${prefixes.join(" or ")}`),
  ];
}

function doubtsAboutRoute([name, { url, allow }]: [string, Constitution["credentials"][string]]): string[] {
  const base = new URL(url).pathname.replace(/\/$/, "");
  return allow
    .filter(({ path }) => !path.startsWith(base) && !base.startsWith(path.replace(/\*.*/, "")))
    .map(
      ({ path }) => `lorica: credentials.${name}.allow takes whole paths, and ${path} is not under ${base}`,
    );
}
