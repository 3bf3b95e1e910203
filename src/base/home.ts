// Locates Lorica's state folder (the "home"), the workspace, and the agent that a command applies to.
import { createHash } from "node:crypto";
import { existsSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { LoricaError } from "./errors.js";
import { writeDurably } from "./files.js";
import { ancestors } from "./paths.js";
import { readStored, type StoredFormat } from "./stored.js";

const AGENT_NAME = /^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$/;
const PINNED_NAME: StoredFormat<{ agent: string }> = {
  version: 1,
  code: "AGENT_NAME_INVALID",
  remedy: "name the agent with --agent, or remove that file to give this folder a new one",
  isValid: ({ agent }) => typeof agent === "string",
};

/** Where Lorica keeps its state when `LORICA_HOME` is not set. */
export function defaultHome(): string {
  if (process.platform === "darwin") return join(homedir(), "Library", "Application Support", "lorica");
  if (process.platform === "win32") {
    return join(process.env.LOCALAPPDATA || join(homedir(), "AppData", "Local"), "lorica");
  }
  const data = process.env.XDG_DATA_HOME;
  return join(data && isAbsolute(data) ? data : join(homedir(), ".local", "share"), "lorica");
}

export function resolveHome(home?: string): string {
  return resolve(home || process.env.LORICA_HOME || defaultHome());
}

/**
 * The root of the repository that contains `folder`, or `folder` itself if there is none. A dotfiles
 * repository in the user's home folder does not count.
 */
export function workspaceRoot(folder: string = process.cwd()): string {
  const start = realpathSync(folder);
  const userHome = existsSync(homedir()) ? realpathSync(homedir()) : homedir();
  for (let root = start; root !== userHome && root !== dirname(root); root = dirname(root)) {
    if (existsSync(join(root, ".git"))) return root;
  }
  return start;
}

/** The agent's name: `agent` if given, then `LORICA_AGENT`, then a name derived from the workspace's path. */
export function resolveAgent(agent?: string, home?: string): string {
  const name = agent ?? (process.env.LORICA_AGENT || derivedName(resolveHome(home)));
  if (!AGENT_NAME.test(name)) {
    throw new LoricaError(
      "AGENT_NAME_INVALID",
      `${JSON.stringify(name)} is not an agent name`,
      "use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit",
    );
  }
  return name;
}

/** The folder with all of one agent's state. Only a command that writes may create it. */
export function agentFolder(home: string, agent: string): string {
  return join(home, "agents", agent);
}

export function homeOfAgent(agentFolder: string): string {
  return dirname(dirname(agentFolder));
}

export function memoryFolder(home: string, agent: string): string {
  return join(agentFolder(home, agent), "memory");
}

/** The file that holds the agent's key as a member of a society. */
export function societyMembershipPath(home: string, agent: string): string {
  return join(agentFolder(home, agent), "membership.json");
}

export function knownAgents(home: string): string[] {
  const folder = agentFolder(home, "");
  return existsSync(folder) ? readdirSync(folder) : [];
}

/**
 * The nearest folder above the workspace that has an agent. This finds the project's agent when a command is
 * run in a subfolder of a project that is not a repository.
 */
export function folderWithAgentAbove(home: string): string | undefined {
  return ancestors(workspaceRoot()).find((folder) => existsSync(agentFolder(home, nameFromPath(folder))));
}

/**
 * Pins the agent name of a repository's subfolder. Otherwise an agent there could run `git init`, which moves
 * the workspace root, and return under a new name with a clean record. Returns a function that removes the
 * pin, unless the workspace root has moved by then.
 */
export function pinAgentName(home: string, folder: string): () => void {
  const root = workspaceRoot(folder);
  if (root === folder) return () => {};
  writeDurably(
    pinnedNamePath(home, folder),
    JSON.stringify({ version: PINNED_NAME.version, folder, agent: derivedName(home, folder) }),
  );
  return () => {
    if (existsSync(folder) && workspaceRoot(folder) === root)
      rmSync(pinnedNamePath(home, folder), { force: true });
  };
}

function derivedName(home: string, folder?: string): string {
  const root = workspaceRoot(folder);
  return readStored(pinnedNamePath(home, root), PINNED_NAME)?.agent ?? nameFromPath(root);
}

function pinnedNamePath(home: string, folder: string): string {
  return join(home, "names", `${nameFromPath(folder)}.json`);
}

/** The folder's name in letters and digits, followed by a hash of its whole path to make it unique. */
function nameFromPath(root: string): string {
  const words = basename(root).match(/[A-Za-z0-9]+/g) ?? ["agent"];
  return `${words.join("-").slice(0, 40)}-${createHash("sha256").update(root).digest("hex").slice(0, 12)}`;
}
