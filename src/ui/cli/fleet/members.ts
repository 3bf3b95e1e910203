// The `fleet` commands that manage other members: `invite`, `expect`, `remove` and `members`.
import { LoricaError } from "../../../base/errors.js";
import type { MemberSummary } from "../../../fleet/member/api-types.js";
import { readMeasurement, requestJoinToken } from "../../../fleet/member/invitations.js";
import { fetchAllPages, sendOrder } from "../../../fleet/member/operator-api.js";
import { parseDuration } from "../../../policy/constitution/values.js";
import { type FleetRole, requireName } from "../../../policy/orders/names.js";
import { print, printJson } from "../terminal/output.js";
import { alignColumns, formatTimeAgo, printInvitation, withLink } from "./common.js";

export async function invite(
  role: FleetRole,
  name: string,
  flags: { readonly expires: string; readonly expect?: string },
): Promise<void> {
  const request = { role, name: requireName(name, "a member"), lifeMs: parseDuration(flags.expires, "30d") };
  if (flags.expect && role !== "warden") throw new LoricaError("USAGE", "--expect applies only to a warden");
  const expectation = flags.expect ? await readMeasurement(flags.expect) : undefined;
  await withLink("person", async (link) => {
    const token = await requestJoinToken(link, { ...request, expectation });
    printInvitation({ ...link.client.member, role, name }, token, flags.expires);
  });
}

export async function expect(
  warden: string,
  file: string | undefined,
  flags: { readonly off?: boolean },
): Promise<void> {
  if (Boolean(flags.off) === (file !== undefined))
    throw new LoricaError("USAGE", "name the file, or give --off");
  const expectation = file === undefined ? null : await readMeasurement(file);
  await withLink("person", (link) =>
    sendOrder(link, { act: "expect", target: requireName(warden, "a warden"), expectation }),
  );
  print(
    `Warden ${warden} ${expectation ? "must attest to those measurements" : "needs no attestation"} when it next joins or renews.`,
  );
}

export async function remove(role: FleetRole, name: string): Promise<void> {
  await withLink("person", (link) =>
    link.call("DELETE", `/v1/members/${role}/${requireName(name, "a member")}`),
  );
  print(
    `Removed ${role} ${name}.${role === "warden" ? " It receives no more orders, and its agents that need a lease will freeze." : " Its orders stand, and machines that pinned its key keep that until: lorica fleet renew --signer KEY"}`,
  );
}

export async function list(flags: { readonly json?: boolean }): Promise<void> {
  const members = await withLink("person", (link) =>
    fetchAllPages<MemberSummary>(link, "/v1/members", { limit: "1000" }),
  );
  if (flags.json) return printJson(members);
  const rows = members.map(({ role, name, removed, seen, key_exchange, attested }) => {
    if (removed) return [role, name, "removed"];
    return role === "warden"
      ? [role, name, formatTimeAgo(seen), key_exchange ?? "", attested ? formatTimeAgo(attested) : "no"]
      : [role, name];
  });
  print(...alignColumns([["ROLE", "NAME", "SEEN", "KEY EXCHANGE", "ATTESTED"], ...rows]));
}
