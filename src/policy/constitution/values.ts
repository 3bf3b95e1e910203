// Parsers for single values: paths, sizes, durations, URLs and so on. Other command-line flags use them too.
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { tryLstat } from "../../base/paths.js";
import { containsSecret } from "../../base/secrets.js";
import { CONSOLE_ADDRESS } from "../../base/urls.js";
import { invalidPolicy } from "./errors.js";
import { parsePort } from "./hosts.js";

// The JSON Schema includes some of these patterns, so they must not use regular expression flags.
export const SIZE_SYNTAX = /^(\d+(?:\.\d+)?) ?(?:([KMGTkmgt])(?:[iI]?[bB])?|B)$/;
export const DURATION_SYNTAX = /^(?:\d+(?:\.\d+)? ?(?:ms|s|m|h|d) ?)+$/;
const PUBLISH = /^(?:([^:]*):)?([^:]*)$/;
export const VARIABLE_PATTERN = /^[A-Za-z_*][A-Za-z0-9_.*-]*$/;
export const GLOB = /[*?]|\[.+\]|\{.+\}/;
export const PROCESSES_MAX = 4_194_304; // The kernel's own limit.

const UNIT_MS: Record<string, number> = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const UNIT_BYTES: Record<string, number> = { G: 2 ** 30, M: 2 ** 20, K: 2 ** 10, B: 1 };
const BARE_NUMBER = /^\d+(?:\.\d+)?$/;

/**
 * Returns an absolute, normalized path. `~` is the home folder, and a relative path is resolved from
 * `folder`.
 */
export function parsePath(text: string, folder: string, { allowGlob = false } = {}): string {
  if (text === "" || text.includes("\0"))
    throw invalidPolicy("a path cannot be empty or hold a NUL character");
  const path =
    text === "~" || text.startsWith("~/") ? resolve(join(homedir(), text.slice(1))) : resolve(folder, text);
  // A variable, a glob or a stray quote is probably a mistake. Taken literally, it would make a `deny`
  // protect nothing.
  const mistake = describeMistake(text, allowGlob);
  if (mistake && !tryLstat(path))
    throw invalidPolicy(`"${text}" ${mistake.fault}, and no file has that name`, mistake.fix);
  return path;
}

function describeMistake(text: string, allowGlob: boolean): { fault: string; fix: string } | undefined {
  if (/\$[{A-Za-z_]/.test(text)) {
    return {
      fault: "holds a variable",
      fix: "variables are not expanded; start with ~/ for the home folder",
    };
  }
  if (!allowGlob && GLOB.test(text)) {
    return {
      fault: "is a glob",
      fix: "only files.deny takes globs: name each file, or the folder that holds them",
    };
  }
  if (/^~[^/]/.test(text)) return { fault: "starts with ~ but not ~/", fix: "write ~/, or the full path" };
  if (/^[“”‘’]|^\s|\s$/.test(text)) {
    return { fault: "has curly quotes or spaces around it", fix: "remove them; straight quotes are fine" };
  }
  return undefined;
}

/** A port inside the sandbox, and the port on the host's loopback interface that is forwarded to it. */
export interface PublishedPort {
  readonly hostPort: number;
  readonly port: number;
}

export function parsePublish(text: string): PublishedPort {
  const [, hostPort, port] = PUBLISH.exec(text) ?? [];
  if (port === undefined) {
    throw invalidPolicy(
      `"${text}" is not PORT or HOSTPORT:PORT`,
      "leave the address out: it is always the loopback",
    );
  }
  return { hostPort: parsePort(hostPort ?? port), port: parsePort(port) };
}

export function parseVariablePattern(text: string): string {
  if (VARIABLE_PATTERN.test(text)) return text;
  // The text is not repeated in the error, because what follows an equals sign may be a secret.
  if (text.includes("="))
    throw invalidPolicy("expected a name without a value", "values go in environment.set");
  throw invalidPolicy(`"${text}" is not a variable's name`, 'write one name, such as NPM_TOKEN or "AWS_*"');
}

export function parseProcesses(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= PROCESSES_MAX) return Number(text);
  throw invalidPolicy(
    `"${text}" is not a number of processes`,
    `write a whole number from 1 to ${PROCESSES_MAX}`,
  );
}

export function parseSize(text: string): number {
  if (BARE_NUMBER.test(text))
    throw invalidPolicy(`"${text}" has no unit`, `say which, as in ${text}M or ${text}G`);
  const [, amount, unit] = SIZE_SYNTAX.exec(text) ?? [];
  const bytes = Math.round(Number(amount) * 1024 ** (unit ? "KMGT".indexOf(unit.toUpperCase()) + 1 : 0));
  if (Number.isSafeInteger(bytes) && bytes > 0) return bytes;
  throw invalidPolicy(`"${text}" is not a size`, "write one above zero, such as 512M, 2GB or 1.5GiB");
}

/** Converts a duration such as `1h30m` to milliseconds. Returns 0 if `text` is not a duration. */
export function durationToMs(text: string): number {
  const parts = DURATION_SYNTAX.test(text) ? [...text.matchAll(/([\d.]+) ?([a-z]+)/g)] : [];
  return Math.round(
    parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0),
  );
}

export function parseDuration(text: string, longest = "24d"): number {
  if (BARE_NUMBER.test(text))
    throw invalidPolicy(`"${text}" has no unit`, `say which, as in ${text}s or ${text}m`);
  const ms = durationToMs(text);
  if (ms === 0)
    throw invalidPolicy(`"${text}" is not a time`, "write one above zero, such as 90s, 30m, 1h30m or 2d");
  if (ms > durationToMs(longest))
    throw invalidPolicy(`"${text}" is longer than ${longest}`, "shorten it, or leave it out");
  return ms;
}

export function formatSize(bytes: number): string {
  return inLargestUnit(bytes, UNIT_BYTES);
}

export function formatDuration(ms: number): string {
  return inLargestUnit(ms, UNIT_MS);
}

/** Uses the first of `units` that gives a whole number, so they must be listed largest first. */
function inLargestUnit(amount: number, units: Record<string, number>): string {
  const [suffix, size] = Object.entries(units).find(([, candidate]) => amount % candidate === 0) ?? ["", 1];
  return `${amount / size}${suffix}`;
}

export function parseCount(text: string): number {
  const count = /^\d[\d_]*$/.test(text) ? Number(text.replaceAll("_", "")) : Number.NaN;
  if (Number.isSafeInteger(count)) return count;
  throw invalidPolicy(`"${text}" is not a whole number`, "write digits alone, such as 500 or 2_000_000");
}

export function parseAmount(text: string): number {
  if (BARE_NUMBER.test(text) && Number(text) < 1e9) return Number(text);
  throw invalidPolicy(`"${text}" is not an amount`, "write it with a dot and no currency sign, such as 2.50");
}

export function parseChoice<Choice extends string>(text: string, choices: readonly Choice[]): Choice {
  const choice = choices.find((candidate) => candidate === text.toLowerCase());
  if (choice) return choice;
  throw invalidPolicy(`"${text}" is not one of ${choices.join(", ")}`);
}

export function parseBoolean(text: string): boolean {
  return (
    /^(?:yes|on)$/i.test(text) ||
    (!/^(?:no|off)$/i.test(text) && parseChoice(text, ["true", "false"]) === "true")
  );
}

/**
 * Checks the name of a variable that holds a secret. Errors never repeat `text`, because people paste the
 * secret itself here.
 */
export function parseKeyVariable(text: string): string {
  if (/^[A-Z_][A-Z0-9_]*$/.test(text) && !containsSecret(text)) return text;
  throw invalidPolicy(
    "expected the name of a variable, in capitals and without a $",
    "the constitution's text is kept and shown to auditors, so put the secret in your environment",
  );
}

/** Checks a URL to which a secret or a notification may be sent. Errors never repeat `text`. */
export function parseUpstream(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "https:" && url?.protocol !== "http:")
    throw invalidPolicy("this is not an https URL", "write one such as https://api.example.com/v1");
  if (url.username || url.password)
    throw invalidPolicy("this URL holds a login", "name its variable under `key`");
  if (url.hostname === CONSOLE_ADDRESS)
    throw invalidPolicy("this is the address of the operator's console", "name a service");
  if (crossesNetworkInClear(url))
    throw invalidPolicy(
      "plain http would cross the network in the clear",
      "use https, or a tunnel to the loopback",
    );
  return url.href;
}

export function crossesNetworkInClear(url: URL): boolean {
  return url.protocol === "http:" && !/^(?:localhost|127\.[\d.]+|\[::1\])$/.test(url.hostname);
}
