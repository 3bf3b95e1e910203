import type { PolicyAdditions } from "../../policy/constitution/amend.js";
import type { Login } from "../egress/routes/route.js";

/** What a known agent needs of a run. */
export interface HostProfile {
  readonly name: string;
  /** What it adds to the constitution. The caller applies this with `amendPolicy` before the run starts. */
  readonly policy: PolicyAdditions;
  /** In place of the one that the user typed. */
  readonly command: readonly string[];
  readonly variables: Readonly<Record<string, string>>;
  /** The user's folder of settings. The agent gets a stand-in, which ends with the run. */
  readonly folder: string;
  /** Entries of the stand-in: the user's own, to read; folders that last between runs; and files to start with. */
  readonly shown: readonly string[];
  readonly kept: readonly string[];
  readonly seeds: Readonly<Record<string, string>>;
  /** What it needs to read besides. */
  readonly readable: readonly string[];
  /** Files that the agent cannot change, by their paths under `OWN_FOLDER`. */
  readonly fixed: Readonly<Record<string, string>>;
  /** Where any known agent keeps the user's settings and logins. */
  readonly hidden: readonly string[];
  /** What those agents run from there. It cannot be changed, and nor can what links within it lead to. */
  readonly guarded: readonly string[];
  /** By the name of their route. */
  readonly logins: ReadonlyMap<string, Login>;
}
