import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

export function expandHome(path: string, home: string = homedir()): string {
  return /^~(?:[/\\]|$)/.test(path) ? join(home, path.slice(1)) : path;
}

/** Found as OpenClaw finds them. */
export function openClawPlaces(): { readonly state: string; readonly config: string } {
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
  return existsSync(path) ? readFileSync(path, "utf8") : undefined;
}
