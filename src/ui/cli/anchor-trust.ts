import { agentFolder, resolveAgent, resolveHome } from "../../base/home.js";
import { readCertificates } from "../../ledger/anchors/certificates.js";
import { requireHttpUrl } from "../../ledger/anchors/http.js";
import type { AnchorTrust } from "../../ledger/anchors/model.js";
import { ownAnchorTrust } from "../../ledger/anchors/verdict.js";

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
