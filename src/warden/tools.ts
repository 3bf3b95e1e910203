import { homedir } from "node:os";
import { join } from "node:path";
import { agentFolder } from "../home.js";
import { tracePath } from "../paths.js";
import { type FileView, provideCaches, toolchainPaths } from "../sandbox/index.js";
import type { Setting } from "./boundary.js";
import type { Grants } from "./grants.js";
import type { Happening } from "./records.js";

export interface Tools {
  /** Added to the command's environment. */
  readonly variables: Readonly<Record<string, string>>;
  /** What the user should hear before the command starts. */
  readonly notes: readonly string[];
  /** Marks the refusal of a host that the user's package caches could have stood in for. */
  markRegistry(happening: Happening): Happening;
}

export function cachesFolder(home: string, agent: string, server: string | undefined): string {
  return server ? join(agentFolder(home, agent), "servers", server) : agentFolder(home, agent);
}

/** Gives a run the user's toolchains to read, and caches of its own. Call it once the policy's paths are granted. */
export function provideTools(
  view: FileView,
  { home, agent, server, caches }: Setting,
  grants: Grants,
  environment: Readonly<Record<string, string>>,
): Tools {
  const userHome = tracePath(homedir()).real;
  view.grant(
    toolchainPaths(environment, userHome, (path) => grants.isSafeToolchain(path)),
    "read",
  );
  return {
    variables: provideCaches(view, caches ?? cachesFolder(home, agent, server?.name), userHome),
    notes: [],
    markRegistry: (happening) => happening,
  };
}
