import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { entryAt } from "../paths.js";
import { parsePort } from "./hosts.js";
import { type Constitution, invalid } from "./model.js";

// The JSON Schema holds these patterns too, so they carry no flags.
export const SIZE = /^(\d+(?:\.\d+)?) ?(?:([KMGTkmgt])(?:[iI]?[bB])?|B)$/;
export const DURATION = /^(?:\d+(?:\.\d+)? ?(?:ms|s|m|h|d) ?)+$/;
export const PUBLISH = /^(?:([^:]*):)?([^:]*)$/;
export const VARIABLE_NAME = /^[A-Za-z_][A-Za-z0-9_.-]*$/;
export const VARIABLE_PATTERN = /^[A-Za-z_*][A-Za-z0-9_.*-]*$/;
export const PROCESSES_MAX = 4_194_304; // The kernel's own limit.

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const TIME_MS_MAX = 24 * 86_400_000;
const BARE_NUMBER = /^\d+(?:\.\d+)?$/;

export function parsePath(text: string, folder: string): string {
  if (text === "" || text.includes("\0")) throw invalid("a path cannot be empty or hold a NUL character");
  const path =
    text === "~" || text.startsWith("~/") ? resolve(join(homedir(), text.slice(1))) : resolve(folder, text);
  // Taken literally, each of these would make a `deny` that protects nothing.
  const slip = describeSlip(text);
  if (slip && !entryAt(path)) throw invalid(`"${text}" ${slip.fault}, and no file has that name`, slip.fix);
  return path;
}

function describeSlip(text: string): { fault: string; fix: string } | undefined {
  if (/\$[{A-Za-z_]/.test(text)) {
    return {
      fault: "holds a variable",
      fix: "variables are not expanded; start with ~/ for the home folder",
    };
  }
  if (/[*?]|\[.+\]|\{.+\}/.test(text)) {
    return { fault: "is a glob", fix: "paths are literal: name each file, or the folder that holds them" };
  }
  if (/^~[^/]/.test(text)) return { fault: "starts with ~ but not ~/", fix: "write ~/, or the full path" };
  if (/^[“”‘’]|^\s|\s$/.test(text)) {
    return { fault: "has curly quotes or spaces around it", fix: "remove them; straight quotes are fine" };
  }
  return undefined;
}

export function parsePublish(text: string): Constitution["network"]["publish"][number] {
  const [, hostPort, port] = PUBLISH.exec(text) ?? [];
  if (port === undefined) {
    throw invalid(
      `"${text}" is not PORT or HOSTPORT:PORT`,
      "leave the address out: it is always the loopback",
    );
  }
  return { hostPort: parsePort(hostPort ?? port), port: parsePort(port) };
}

export function parseVariablePattern(text: string): string {
  if (VARIABLE_PATTERN.test(text)) return text;
  // Not quoted: what follows an equals sign may be a secret.
  if (text.includes("="))
    throw invalid("a name is wanted here, without a value", "values go in environment.set");
  throw invalid(`"${text}" is not a variable's name`, 'write one name, such as NPM_TOKEN or "AWS_*"');
}

export function parseProcesses(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= PROCESSES_MAX) return Number(text);
  throw invalid(`"${text}" is not a number of processes`, `write a whole number from 1 to ${PROCESSES_MAX}`);
}

export function parseSize(text: string): number {
  if (BARE_NUMBER.test(text)) throw invalid(`"${text}" has no unit`, `say which, as in ${text}M or ${text}G`);
  const [, amount, unit] = SIZE.exec(text) ?? [];
  const bytes = Math.round(Number(amount) * 1024 ** (unit ? "KMGT".indexOf(unit.toUpperCase()) + 1 : 0));
  if (Number.isSafeInteger(bytes) && bytes > 0) return bytes;
  throw invalid(`"${text}" is not a size`, "write one above zero, such as 512M, 2GB or 1.5GiB");
}

/** 0 if `text` is not a length of time. */
export function millisecondsIn(text: string): number {
  const parts = DURATION.test(text) ? [...text.matchAll(/([\d.]+) ?([a-z]+)/g)] : [];
  return Math.round(
    parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0),
  );
}

export function parseDuration(text: string): number {
  if (BARE_NUMBER.test(text)) throw invalid(`"${text}" has no unit`, `say which, as in ${text}s or ${text}m`);
  const ms = millisecondsIn(text);
  if (ms === 0)
    throw invalid(`"${text}" is not a time`, "write one above zero, such as 90s, 30m, 1h30m or 2d");
  if (ms > TIME_MS_MAX)
    throw invalid(`"${text}" is longer than 24d`, "leave the limit out for a run without one");
  return ms;
}
