import { createHash } from "node:crypto";
import { existsSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { LoricaError } from "./errors.js";
import { writeDurably } from "./files.js";
import { ancestors } from "./paths.js";
import { readStored, type StoredFormat } from "./stored.js";

const AGENT_NAME = /^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$/;
const HELD_NAME: StoredFormat<{ agent: string }> = {
  version: 1,
  code: "AGENT_NAME_INVALID",
  cure: "name the agent with --agent, or remove that file to give this folder a new one",
  isWhole: ({ agent }) => typeof agent === "string",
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

/** The repository around `folder`, or else `folder`. A repository of dotfiles in the home folder is not one. */
export function workspaceRoot(folder: string = process.cwd()): string {
  const start = realpathSync(folder);
  const userHome = existsSync(homedir()) ? realpathSync(homedir()) : homedir();
  for (let root = start; root !== userHome && root !== dirname(root); root = dirname(root)) {
    if (existsSync(join(root, ".git"))) return root;
  }
  return start;
}

/** The name given, else `LORICA_AGENT`, else one that only this workspace has. */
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

/** Holds everything that belongs to one agent. Only a command that writes may create it. */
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

/** The nearest folder above the workspace that has an agent, as when a project is no repository. */
export function folderWithAgentAbove(home: string): string | undefined {
  return ancestors(workspaceRoot()).find((folder) => existsSync(agentFolder(home, nameAfter(folder))));
}

/**
 * An agent in a repository's subfolder could run `git init`, and come back under a new name with a clean slate.
 * So the folder keeps its name. Returns what lifts that again, which it does only if no such thing happened.
 */
export function holdName(home: string, folder: string): () => void {
  const root = workspaceRoot(folder);
  if (root === folder) return () => {};
  writeDurably(
    heldNamePath(home, folder),
    JSON.stringify({ version: HELD_NAME.version, folder, agent: derivedName(home, folder) }),
  );
  return () => {
    if (workspaceRoot(folder) === root) rmSync(heldNamePath(home, folder), { force: true });
  };
}

function derivedName(home: string, folder?: string): string {
  const root = workspaceRoot(folder);
  return readStored(heldNamePath(home, root), HELD_NAME)?.agent ?? nameAfter(root);
}

function heldNamePath(home: string, folder: string): string {
  return join(home, "names", `${nameAfter(folder)}.json`);
}

function nameAfter(root: string): string {
  const words = basename(root).match(/[A-Za-z0-9]+/g) ?? ["agent"];
  return `${words.join("-").slice(0, 40)}-${createHash("sha256").update(root).digest("hex").slice(0, 12)}`;
}
