// Two ways to work with a draft: through the library, which is quick, and through the CLI and a real sandbox.
import { randomUUID } from "node:crypto";
import { expect, onTestFinished, vi } from "vitest";
import { agentFolder } from "../../../src/base/home.js";
import { createDraft } from "../../../src/sandbox/draft/create.js";
import { Draft } from "../../../src/sandbox/draft/draft.js";
import { IgnoreRules, ignoreFilesOnDisk } from "../../../src/sandbox/git/ignore-rules.js";
import { fromRaw } from "../../../src/sandbox/workspace/raw-paths.js";
import { PathSelection } from "../../../src/sandbox/workspace/selection.js";
import { applyDraft, discardDraft, undoApply } from "../../../src/warden/drafts/apply.js";
import type { ApplyResult } from "../../../src/warden/drafts/apply-result.js";
import { openAgentStores } from "../../../src/warden/operator/open-agent.js";
import type { ConfinedWorld } from "../../support/confined.js";
import { runScript } from "./oracle.js";

const AGENT = "drafter";

export interface ApplyFlags {
  readonly paths?: readonly string[];
  readonly force?: boolean;
  readonly branch?: string;
}

/** Works with the one draft of the world's workspace. */
export interface Driver {
  /** Makes the draft, or continues it, and runs the agent's script in it. */
  run(script: string): Promise<void>;
  apply(flags?: ApplyFlags): Promise<ApplyResult>;
  undo(paths?: readonly string[]): Promise<void>;
  discard(): Promise<void>;
}

export function findDraft(world: ConfinedWorld): Draft | undefined {
  return Draft.list(agentFolder(world.home, AGENT))[0];
}

export function driveLibrary(world: ConfinedWorld): Driver {
  const { home, workspace } = world;
  vi.stubEnv("HOME", world.userHome);
  const agent = openAgentStores(home, AGENT);
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await agent.close();
  });
  const create = (): Draft => {
    const draft = new Draft(agentFolder(home, AGENT), randomUUID());
    const rules = new IgnoreRules(workspace, ignoreFilesOnDisk([]));
    const source = { workspace, workTree: workspace, roots: [workspace], hidden: [], masks: [] };
    const unlock = draft.lock();
    createDraft(draft, { ...source, rules, git: undefined }, () => {});
    draft.update({ runs: [draft.id] });
    unlock();
    return draft;
  };
  return {
    async run(script) {
      const draft = findDraft(world) ?? create();
      draft.update({ stage: "waiting" });
      // Outside a sandbox, git must be told where the user's objects are.
      const borrow = `export GIT_ALTERNATE_OBJECT_DIRECTORIES='${workspace}/.git/objects'`;
      runScript(world, draft.copyOf(workspace), `${borrow}\n${script}`);
    },
    apply: ({ paths = [], ...flags } = {}) =>
      applyDraft(agent, { ...flags, selection: new PathSelection(paths.map(fromRaw), workspace) }),
    async undo(paths = []) {
      const selection = new PathSelection(paths, workspace);
      expect((await undoApply(agent, findDraft(world) as Draft, { selection })).left).toEqual([]);
    },
    async discard() {
      await discardDraft(agent, undefined);
    },
  };
}

export function driveCli(world: ConfinedWorld): Driver {
  const lorica = (...args: string[]) => world.lorica(args, { env: { LORICA_AGENT: AGENT } });
  const succeed = async (...args: string[]): Promise<void> => {
    const { code, stderr } = await lorica(...args);
    expect(code, stderr).toBe(0);
  };
  return {
    // A draft with no changes would be removed, so the agent also leaves a file that git ignores.
    run: (script) =>
      succeed(
        "run",
        ...(findDraft(world) ? ["--continue-draft", "last"] : ["--draft"]),
        ...["--", "sh", "-ec", `${script}\necho log > agent.log`],
      ),
    async apply({ paths = [], force, branch } = {}) {
      const flags = [...(force ? ["--force"] : []), ...(branch ? ["--branch", branch] : [])];
      const { code, stdout, stderr } = await lorica("apply", "--json", ...flags, "--", ...paths);
      const result: ApplyResult = JSON.parse(stdout);
      expect(code, stderr).toBe(result.conflicts.length > 0 ? 1 : 0);
      return result;
    },
    undo: (paths = []) => succeed("undo", ...paths),
    discard: () => succeed("discard"),
  };
}
