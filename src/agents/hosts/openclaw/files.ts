import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { errorMessage, LoricaError } from "../../../base/errors.js";
import { readFileAtMost } from "../../../base/streams.js";

const FILE_BYTES_MAX = 4 << 20;

export function expandHome(path: string, home: string = homedir()): string {
  return /^~(?:[/\\]|$)/.test(path) ? join(home, path.slice(1)) : path;
}

/** Finds OpenClaw's state folder and config file in the same way as OpenClaw does. */
export function openClawPaths(): { readonly state: string; readonly config: string } {
  const given = (name: string): string | undefined => process.env[name]?.trim() || undefined;
  const home = expandHome(given("OPENCLAW_HOME") ?? "~");
  const profile = given("OPENCLAW_PROFILE") ?? "default";
  const usual = profile.toLowerCase() === "default" ? "~/.openclaw" : `~/.openclaw-${profile}`;
  const state = resolve(expandHome(given("OPENCLAW_STATE_DIR") ?? usual, home));
  return {
    state,
    config: resolve(expandHome(given("OPENCLAW_CONFIG_PATH") ?? join(state, "openclaw.json"), home)),
  };
}

export function readIfThere(path: string): string | undefined {
  return bytesIfThere(path)?.toString();
}

export function bytesIfThere(path: string): Buffer | undefined {
  try {
    return existsSync(path) ? readFileAtMost(path, FILE_BYTES_MAX) : undefined;
  } catch (cause) {
    const message = `cannot read ${path}: ${errorMessage(cause)}`;
    throw new LoricaError("HOST_CONFIG_INVALID", message, "fix it and try again", { cause });
  }
}
