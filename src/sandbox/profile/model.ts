import type { PolicyAdditions } from "../../policy/constitution/amend.js";
import type { RouteLogin } from "../egress/routes/route.js";

/** Describes what a known coding agent (a "host", such as Claude Code or Codex) needs from its sandbox. */
export interface HostProfile {
  readonly name: string;
  /**
   * What the profile adds to the constitution. The caller applies this with `amendPolicy` before the run
   * starts.
   */
  readonly policy: PolicyAdditions;
  /** The command to run, in place of the one that the user typed. */
  readonly command: readonly string[];
  readonly variables: Readonly<Record<string, string>>;
  /** The user's settings folder. The agent gets a temporary folder in its place. */
  readonly folder: string;
  /** Entries of that folder that show the user's own files, read-only. */
  readonly shown: readonly string[];
  /** Subfolders of that folder that belong to the agent and persist between its runs. */
  readonly kept: readonly string[];
  /** Files that the folder starts with, by name, with their content. */
  readonly seeds: Readonly<Record<string, string>>;
  /** Other paths that the agent needs to read. */
  readonly readable: readonly string[];
  /** Read-only files to create, by their paths under `OWN_FOLDER`, with their content. */
  readonly fixed: Readonly<Record<string, string>>;
  /** The paths at which any known agent keeps the user's settings and logins. They are hidden. */
  readonly hidden: readonly string[];
  /**
   * The paths there that those agents run code from. They are read-only, as are the targets of links in them.
   */
  readonly guarded: readonly string[];
  /** The sign-ins for credential routes, by the name of the route. */
  readonly logins: ReadonlyMap<string, RouteLogin>;
}
