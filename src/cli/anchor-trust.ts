import { type AnchorTrust, readCertificates, requireHttpUrl } from "../anchors/index.js";
import { agentFolder, resolveAgent, resolveHome } from "../home.js";
import { ownAnchorTrust } from "../ledger/index.js";

export interface AnchorFlags {
  readonly tsaCa?: string;
  readonly rpc?: string;
  readonly agent?: string;
}

/** A node is asked only when it is named here, so that verifying stays offline. */
export function anchorTrustOf({ tsaCa, rpc, agent }: AnchorFlags, isOwnChain: boolean): AnchorTrust {
  const node = { rpc: rpc === undefined ? undefined : requireHttpUrl(rpc, "--rpc") };
  if (tsaCa !== undefined) return { ...node, ca: readCertificates(tsaCa) };
  return { ...node, ...(isOwnChain && ownAnchorTrust(agentFolder(resolveHome(), resolveAgent(agent)))) };
}
