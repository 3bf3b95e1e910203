import { readFileSync } from "node:fs";

/**
 * Reads a system file, usually under /proc or /sys. Returns undefined on any error, since this kernel may
 * lack the file or its process may have ended.
 */
export function readSystemFile(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8").trim();
  } catch {
    return undefined;
  }
}

/**
 * Returns the number after `name` in text with "name value" or "Name: value" lines, or 0 if there is none.
 */
export function parseNumberField(text: string | undefined, name: string): number {
  // The `m` flag would be unsafe: a process can put a carriage return into its name, and so forge a line.
  return Number(new RegExp(`(?:^|\\n)${name}:?\\s+(\\d+)`).exec(text ?? "")?.[1] ?? 0);
}
