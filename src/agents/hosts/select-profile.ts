import {
  buildHostProfile,
  CODING_AGENTS,
  codingAgentNamedBy,
  requireHost,
} from "./hosts.js";
import { hostAndPort } from "../../base/urls.js";
import { amendPolicy } from "../../policy/constitution/amend.js";
import { addHost, type HostRule } from "../../policy/constitution/hosts.js";
import { type Constitution, isModelKind } from "../../policy/constitution/model.js";
import { placeOf } from "../../sandbox/egress/access.js";
import type { HostProfile } from "../../sandbox/profile/model.js";

export interface Outfitting {
  readonly command: readonly string[];
  readonly workspace: string;
  readonly constitution: Constitution;
  readonly profile?: string | undefined;
  readonly unattended: boolean;
  onNote(note: string): void;
}

/** Adds to the constitution what a known agent, and an unattended run, need. */
export async function outfit({
  command,
  profile: named,
  ...rest
}: Outfitting): Promise<{ profile: HostProfile | undefined; constitution: Constitution }> {
  const chosen =
    named === undefined || named === "none" ? undefined : requireHost(CODING_AGENTS, named, "none");
  const host = named === undefined ? codingAgentNamedBy(command[0] ?? "") : chosen;
  // As in `npx @openai/codex`, where the host's own flags follow its name.
  const split =
    Math.max(
      0,
      command.findIndex((word) => codingAgentNamedBy(word) === host),
    ) + 1;
  const profile =
    host &&
    (await buildHostProfile(host, { ...rest, program: command.slice(0, split), args: command.slice(split) }));

  const constitution = amendPolicy(rest.constitution, profile?.policy ?? {});
  const essential: HostRule[] = [];
  for (const { kind, url } of rest.unattended ? Object.values(constitution.credentials) : []) {
    const { host, port } = placeOf(url);
    if (isModelKind(kind)) addHost(essential, hostAndPort(host, port));
  }
  return { profile, constitution: amendPolicy(constitution, { network: { essential } }) };
}
