import type { PolicyAdditions } from "../../policy/constitution/amend.js";
import type { DeclaredEffects } from "../../policy/containment/declarations.js";
import type { RouteLogin } from "../egress/routes/route.js";
import type { RequestedServer, UserSetup } from "./setup/model.js";

/** A tool call as the model wrote it. */
export interface RequestedCall {
  readonly name: string;
  /** The group that the tool belongs to, in APIs that have such groups. */
  readonly namespace?: string | undefined;
  /** For a tool that takes free text instead of JSON, this is `{ input: TEXT }`. */
  readonly input: Readonly<Record<string, unknown>>;
}

/** A tool call as the constitution judges it, which is also how the host's hook reports it. */
export interface DescribedCall {
  readonly tool: string;
  readonly arguments: Readonly<Record<string, unknown>>;
  /** Relative paths are resolved from the workspace. */
  readonly effects?: Partial<DeclaredEffects> | undefined;
  readonly isReadOnly?: boolean | undefined;
  /**
   * True for a housekeeping tool that the host reports to no hook. It passes unless the constitution names it.
   */
  readonly isAllowedByDefault?: boolean | undefined;
}

/** One of the user's settings or data folders. The agent gets a temporary folder in its place. */
export interface ProfileFolder {
  readonly path: string;
  /** The entries that show the user's own files, read-only. */
  readonly shown: readonly string[];
  /** The subfolders that belong to the agent and persist between its runs, with the names to store them under. */
  readonly kept: Readonly<Record<string, string>>;
}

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
  /** The names of the agent's programs. They are shown if they are on PATH, whatever the command is. */
  readonly programs: readonly string[];
  /** Scripts that come first on PATH, by their names. They add the profile's arguments when a script starts the agent. */
  readonly wrappers: Readonly<Record<string, string>>;
  readonly variables: Readonly<Record<string, string>>;
  /** The user's variables that the agent does not get, even if they look harmless. */
  readonly withheld: readonly string[];
  readonly folders: readonly ProfileFolder[];
  /** The agent's own copies of settings files, by their paths, with their content. */
  readonly seeds: Readonly<Record<string, string>>;
  /** Other paths that the agent needs to read. */
  readonly readable: readonly string[];
  /** Read-only files to create, by their paths under `OWN_FOLDER` or /etc, with their content. */
  readonly fixed: Readonly<Record<string, string>>;
  /** The paths at which any known agent keeps the user's settings and logins. They are hidden. */
  readonly hidden: readonly string[];
  /**
   * The paths there that those agents run code from. They are read-only, as are the targets of links in them.
   */
  readonly guarded: readonly string[];
  /** The sign-ins for credential routes, by the name of the route. */
  readonly logins: ReadonlyMap<string, RouteLogin>;
  readonly setup: UserSetup;
  /** The servers that `--allow-mcp` requested, by their names under `policy.servers`. */
  readonly servers: ReadonlyMap<string, RequestedServer>;
  /** True if the host reports its tool calls to Lorica's hooks. */
  readonly hasHooks?: boolean;
  /** Translates a call in a model's answer. If this throws, the call is refused. */
  describeCall?(call: RequestedCall): DescribedCall;
}
