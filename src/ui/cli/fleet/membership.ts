import { rmSync } from "node:fs";
import { join as joinPath, resolve } from "node:path";
import { LoricaError } from "../../../base/errors.js";
import { writeDurably } from "../../../base/files.js";
import { resolveHome } from "../../../base/home.js";
import { readText } from "../../../base/text.js";
import { join as joinFleet, renew as renewMembership } from "../../../fleet/member/enrolment.js";
import type { Link } from "../../../fleet/member/link.js";
import { type Demands, pinnedKeys } from "../../../fleet/member/membership.js";
import { lifeOf, SVID_FILES, type Svid } from "../../../fleet/member/svid.js";
import { parseToken } from "../../../fleet/member/token.js";
import { hearOrders } from "../../../fleet/sync/sync.js";
import { OperatorKey } from "../../../ledger/keys/operator.js";
import { parsePublicKey } from "../../../ledger/keys/trust.js";
import { fleetPath, isJoined, type Seat, seatPath } from "../../../policy/orders/folder.js";
import { idOf } from "../../../policy/orders/names.js";
import { some } from "../../../record/describe/phrases.js";
import { runningAgents } from "../../../sandbox/workspace/run-marks.js";
import { print, printJson, tell } from "../output.js";
import { parseOverseerUrl, readExpectation, table, withLink } from "./common.js";

const TOKEN_BYTES_MAX = 64 << 10;

interface DemandFlags {
  readonly url?: string[];
  readonly signer?: string[];
  readonly expectOverseer?: string[];
}

export async function join(
  given: string | undefined,
  flags: DemandFlags & { readonly svid?: string },
): Promise<void> {
  if ((given === undefined) === (flags.svid === undefined) || (flags.svid && !flags.url))
    throw new LoricaError(
      "USAGE",
      "give a token, or else --svid and --url",
      "an operator makes a token with: lorica fleet invite",
    );
  const text = given === "-" ? await readText("-", TOKEN_BYTES_MAX) : given;
  const { urls = [], inviter, ...token } = text === undefined ? {} : parseToken(text);
  const svid = flags.svid ? resolve(flags.svid) : (token as Svid);
  const member = await joinFleet(resolveHome(), {
    urls,
    svid,
    inviter,
    signers: [],
    overseers: [],
    ...(await demandsIn(flags)),
  });
  print(`Joined as ${idOf(member)}.`);
  if (member.role !== "warden") return;
  const pinned = await withLink("warden", async (link) => {
    await hearOrders(link);
    return pinnedKeys(link.membership);
  });
  tell(
    "From now on this machine sends every agent's records to the overseer, and obeys its operators.",
    pinned.length > 0
      ? `A constitution can run programs here only if it is signed by: ${pinned.join(", ")}`
      : "No signer is pinned, so no constitution can run programs here. To pin one: lorica fleet renew --signer KEY",
  );
}

export async function renew(flags: DemandFlags): Promise<void> {
  const changes = await demandsIn(flags);
  for (const seat of seatsTaken()) {
    await renewMembership(resolveHome(), seat, changes);
    await withLink(seat, async (link) => {
      if (seat === "warden") await hearOrders(link);
      print(`${link.client.id} is valid until ${expiryOf(link)}.`);
    });
  }
}

export async function whoami(flags: { readonly json?: boolean }): Promise<void> {
  const identities = [];
  for (const seat of seatsTaken())
    identities.push(
      await withLink(seat, async (link) => {
        await link.followKeys();
        await link.call("GET", "/healthz");
        const { id, member, keyExchange } = link.client;
        const { urls, keys, formerKeys = [] } = link.membership;
        const signer = member.role === "operator" ? new OperatorKey(link.home).publicKey : null;
        return {
          id,
          expires: expiryOf(link),
          overseers: urls,
          key_exchange: keyExchange,
          witness: keys.witness,
          former_witnesses: formerKeys.map(({ witness }) => witness),
          signer,
          pinned: seat === "warden" ? pinnedKeys(link.membership) : null,
        };
      }),
    );
  if (flags.json) return printJson(identities);
  for (const {
    id,
    expires,
    overseers,
    key_exchange,
    witness,
    former_witnesses,
    signer,
    pinned,
  } of identities) {
    const rows = [
      ["expires", expires],
      ["overseers", overseers.join(" ")],
      ["key exchange", key_exchange ?? ""],
      ["witness", witness],
      ...former_witnesses.map((key) => ["former witness", key]),
      ...(pinned ? [["pinned signers", pinned.join(" ") || "none"]] : []),
    ];
    print(id, ...table([...rows, ...(signer ? [["signs with", signer]] : [])]).map((line) => `  ${line}`));
  }
}

export function leave(): void {
  const home = resolveHome();
  const seats = seatsTaken();
  const running = [...runningAgents(home)];
  if (seats.includes("warden") && running.length > 0)
    throw new LoricaError(
      "USAGE",
      `leaving would lift the fleet's orders from what is running: ${some(running)}`,
      "end those runs first",
    );
  const state = ["lease.json", "unsent"].map((name) => fleetPath(home, name));
  for (const path of [...seats.map((seat) => seatPath(home, seat)), ...state])
    rmSync(path, { force: true, recursive: true });
  print(
    "This machine is in no fleet. The overseer keeps what it was sent, and lists it until: lorica fleet remove",
  );
}

export async function writeSvid(folder: string): Promise<void> {
  const { svid } = await withLink("person", async ({ membership }) => membership);
  if (typeof svid === "string") throw new LoricaError("USAGE", `SPIRE keeps them in ${svid} already`);
  for (const [part, name] of Object.entries(SVID_FILES))
    writeDurably(joinPath(folder, name), svid[part as keyof Svid]);
  tell(
    `Wrote ${Object.values(SVID_FILES).join(", ")}. The second renewal from now ends them, so run this daily.`,
  );
}

function seatsTaken(): Seat[] {
  const seats = (["warden", "person"] as const).filter((seat) => isJoined(resolveHome(), seat));
  if (seats.length > 0) return seats;
  throw new LoricaError(
    "FLEET_NONE",
    "this machine has joined no fleet",
    "get a token from an operator, then: lorica fleet join TOKEN",
  );
}

async function demandsIn({
  url,
  signer,
  expectOverseer,
}: DemandFlags): Promise<Partial<Demands & { urls: string[] }>> {
  return {
    ...(url && { urls: url.map(parseOverseerUrl) }),
    ...(signer && { signers: signer.map((key) => parsePublicKey(key, "--signer").publicKey) }),
    ...(expectOverseer && { overseers: await Promise.all(expectOverseer.map(readExpectation)) }),
  };
}

function expiryOf({ client }: Link): string {
  return new Date(lifeOf(client.certificate).untilMs).toISOString();
}
