// The input of `buildBoundary`. It has a file of its own so that the modules which help to build a boundary
// can import it without importing boundary.ts, which imports them.
import type { Constitution } from "../../policy/constitution/model.js";
import type { HostProfile } from "../profile/model.js";

/** Describes one run: which agent it is for, where it works and under which policy. */
export interface RunSpec {
  /** LORICA_HOME, not the user's home folder. */
  readonly home: string;
  readonly agent: string;
  /** The real path of the folder that the command works in. */
  readonly workspace: string;
  readonly constitution: Constitution;
  /** Set if the command is a known coding agent that needs more than the constitution gives it. */
  readonly profile?: HostProfile | undefined;
  /** Key files outside LORICA_HOME. They are hidden like denied files. */
  readonly keyPaths?: readonly string[];
  /** Paths that stay read-only, even if they are in the workspace. */
  readonly fixedPaths?: readonly string[];
  /** A folder that holds the run's package caches, in place of the agent's own folder. */
  readonly caches?: string;
  /** Whether to take a snapshot of the writable folders before the command starts. */
  readonly snapshot?: boolean;
  /** Set for an acceptance check, to the id of the run whose task it checks. */
  readonly checks?: string;
  /** Set if the sandbox is for one of the agent's MCP servers. `writable` lists where the agent can write. */
  readonly server?: { readonly name: string; readonly writable: readonly string[] };
}
