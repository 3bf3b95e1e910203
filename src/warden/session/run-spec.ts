// Settles whose session this is and which policy governs it. Every addition that Lorica makes to the user's
// constitution is made here, before the session starts. The result is frozen.
import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { resolveAgent, resolveHome } from "../../base/home.js";
import { hostAndPort } from "../../base/urls.js";
import { amendPolicy } from "../../policy/constitution/amend.js";
import { addHost, type HostRule } from "../../policy/constitution/hosts.js";
import { type Constitution, isModelKind, type PolicyFlags } from "../../policy/constitution/model.js";
import { loadGoverningConstitution } from "../../policy/orders/governing.js";
import { waitForFleetOrders } from "../../policy/orders/sync-launcher.js";
import { MEMORY_TOOL } from "../../policy/tools/verdict.js";
import type { RunSpec } from "../../sandbox/boundary/model.js";
import { parseNetworkTarget } from "../../sandbox/egress/access.js";
import type { HostProfile } from "../../sandbox/profile/model.js";
import { type RecoveryResult, recoverAbandonedRuns } from "./recovery.js";

/** What a run adds to the constitution that was loaded. */
interface PolicyExtras {
  /** Returns the profile of the coding agent that will run, if it is a known one. */
  selectProfile?(workspace: string, constitution: Constitution): Promise<HostProfile | undefined>;
  /**
   * Makes the model endpoints essential hosts, so that a run which nobody watches can still reach them at L2.
   */
  readonly unattended?: boolean | undefined;
  /** Allows the memory tools, except forgetting, if the user has no constitution at all. */
  readonly allowsMemoryByDefault?: boolean;
}

export interface RunSpecRequest extends PolicyExtras {
  readonly home?: string | undefined;
  readonly agent?: string | undefined;
  /** The workspace, if it is not the current folder. The whole process changes to it. */
  readonly folder?: string;
  readonly flags: PolicyFlags & { readonly allowCreate?: readonly string[] | undefined };
  /** Receives what was cleaned up after crashed runs. By default each quarantined file becomes a note. */
  onRecovered?(recovered: RecoveryResult, workspace: string): void;
}

/** The flags of the commands that serve a host which runs outside any sandbox. */
export interface UnconfinedFlags {
  readonly home?: string | undefined;
  readonly agent?: string | undefined;
  readonly policy?: string | undefined;
}

/**
 * Builds the request for a host that works in `folder`, outside any sandbox. Flags are relative to the
 * current folder.
 */
export function unconfinedHostRequest(
  { home, agent, policy }: UnconfinedFlags,
  folder = ".",
): RunSpecRequest {
  return {
    home: resolveHome(home),
    agent,
    folder,
    flags: { policy: policy && resolve(policy) },
    allowsMemoryByDefault: true,
  };
}

/** Cleans up after crashed runs, waits for the fleet's orders, and then loads and completes the policy. */
export async function resolveRunSpec(
  request: RunSpecRequest,
  onNote: (note: string) => void,
): Promise<RunSpec> {
  const home = resolveHome(request.home);
  if (request.folder) process.chdir(request.folder); // The default agent name comes from the current folder.
  const workspace = realpathSync(".");

  // Recovery comes first. Otherwise this run would accept what a crashed run planted as the normal state.
  const recovered = await recoverAbandonedRuns(home);
  if (request.onRecovered) request.onRecovered(recovered, workspace);
  else
    for (const { path, reason } of recovered.quarantined)
      onNote(`an earlier run left ${path}, ${reason}; it is quarantined`);

  const agent = resolveAgent(request.agent, home);
  await waitForFleetOrders(home);

  const { allowCreate, allowWrite = [] } = request.flags;
  const created = allowCreate
    ? await (await import("./create-paths.js")).createPaths({
        home,
        agent,
        workspace,
        allowCreate,
        allowWrite,
      })
    : [];
  const flags = { ...request.flags, allowWrite: [...allowWrite, ...created] };
  const loaded = await loadGoverningConstitution({ home, agent, cwd: workspace, flags });
  return { home, agent, workspace, ...(await completePolicy(loaded, workspace, request)) };
}

/**
 * Applies the extras to a loaded constitution. It writes nothing, so `lorica profile` can show the result.
 */
export async function completePolicy(
  loaded: Constitution,
  workspace: string,
  extras: PolicyExtras,
): Promise<Pick<RunSpec, "constitution" | "profile">> {
  const profile = await extras.selectProfile?.(workspace, loaded);
  let constitution = profile ? amendPolicy(loaded, profile.policy) : loaded;
  if (extras.unattended)
    constitution = amendPolicy(constitution, { network: { essential: modelHosts(constitution) } });
  if (extras.allowsMemoryByDefault && constitution.sources.length === 0) {
    // With no constitution and no sandbox, nobody has asked for limits. Forgetting is permanent, so it still
    // needs approval.
    const allow = Object.values(MEMORY_TOOL).filter((tool) => tool !== MEMORY_TOOL.forget);
    constitution = amendPolicy(constitution, { tools: { allow } });
  }
  return { constitution, profile };
}

function modelHosts({ credentials }: Constitution): HostRule[] {
  const hosts: HostRule[] = [];
  for (const { kind, url } of Object.values(credentials)) {
    const { host, port } = parseNetworkTarget(url);
    if (isModelKind(kind)) addHost(hosts, hostAndPort(host, port));
  }
  return hosts;
}
