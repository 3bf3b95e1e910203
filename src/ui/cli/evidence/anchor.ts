import { resolve } from "node:path";
import { count } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { agentFolder, resolveAgent, resolveHome } from "../../../base/home.js";
import { type AnchorState, anchorNow, readAnchorStates } from "../../../ledger/anchors/anchoring.js";
import { readCertificates } from "../../../ledger/anchors/certificates.js";
import { ANCHOR_SETUP_HINT, configureAnchoring, stopAnchoring } from "../../../ledger/anchors/configure.js";
import { requireHttpUrl } from "../../../ledger/anchors/http.js";
import type { AnchorService } from "../../../ledger/anchors/model.js";
import { type AnchorSettings, readAnchorSettings } from "../../../ledger/anchors/settings.js";
import { readWallet } from "../../../ledger/keys/wallet.js";
import { readActiveEpoch } from "../../../ledger/own-chain.js";
import { EXIT, print, printJson, printNote } from "../terminal/output.js";

interface Flags {
  readonly tsa?: string;
  readonly tsaCa?: string;
  readonly rpc?: string;
  readonly wallet?: string;
  readonly every?: AnchorSettings["every"];
  readonly agent?: string;
  readonly json?: boolean;
}

const SCHEDULES: Record<AnchorSettings["every"], string> = {
  request: "The next anchor is made when you run lorica anchor. For a schedule, add --every day.",
  day: "New records are anchored a day after the last anchor.",
  checkpoint: "Every checkpoint is anchored.",
};

export async function anchor(flags: Flags): Promise<void> {
  const agent = await requireAgent(flags);
  const services = configureAnchoring(agent, namedServices(flags), flags.every);
  if (process.stderr.isTTY) printNote(`Asking ${services.map(hostOf).join(" and ")}…`);
  await anchorNow({ agent });
  const states = await printStatus(agent, flags);
  if (states.some(({ error }) => error)) process.exitCode = EXIT.checkFailed;
}

export async function status(flags: Flags): Promise<void> {
  const agent = await requireAgent(flags);
  await printStatus(agent, flags);
}

export async function off(flags: Flags): Promise<void> {
  const agent = await requireAgent(flags);
  await stopAnchoring(agent);
  print(`Anchoring is off for agent ${agent}. Its existing anchors are kept.`);
}

/** The agent's name. Throws if it has no chain to anchor. */
async function requireAgent(flags: Flags): Promise<string> {
  const agent = resolveAgent(flags.agent);
  await readActiveEpoch(agent);
  return agent;
}

function namedServices({ tsa, tsaCa, rpc, wallet }: Flags): AnchorService[] {
  if (!tsa !== !tsaCa) throw new LoricaError("USAGE", "--tsa and --tsa-ca go together");
  if (!rpc !== !wallet) throw new LoricaError("USAGE", "--rpc and --wallet go together");
  const services: AnchorService[] = [];
  if (tsa && tsaCa)
    services.push({ type: "rfc3161", url: requireHttpUrl(tsa, "--tsa"), ca: readCertificates(tsaCa) });
  if (rpc && wallet) {
    readWallet(wallet); // Report an invalid wallet now, not later in the background.
    services.push({ type: "solana", url: requireHttpUrl(rpc, "--rpc"), wallet: resolve(wallet) });
  }
  return services;
}

async function printStatus(agent: string, { json }: Flags): Promise<AnchorState[]> {
  const { every } = readAnchorSettings(agentFolder(resolveHome(), agent));
  const { size, states } = await readAnchorStates({ agent });
  if (json) {
    const services = states.map(({ service, latest, queued, error }) => ({
      type: service.type,
      host: hostOf(service),
      anchored_records: latest?.size ?? 0,
      anchored_at: latest ? new Date(latest.madeMs) : null,
      queued,
      error: error ?? null,
    }));
    printJson({ agent, records: size, every, services });
  } else if (states.length === 0) print(`Agent ${agent} makes no anchors. To start, ${ANCHOR_SETUP_HINT}.`);
  else print(...states.flatMap((state) => describe(state, size)), SCHEDULES[every]);
  return states;
}

function describe({ service, latest, queued, error }: AnchorState, size: number): string[] {
  const done = latest
    ? `anchored ${latest.size} of ${count(size, "record")} at ${new Date(latest.madeMs).toISOString()}`
    : "has anchored nothing yet";
  const waiting = error
    ? `  Queued, and tried again in the background. The last try: ${error}`
    : "  One is queued.";
  return [`${hostOf(service)} (${service.type}) ${done}.`, ...(queued ? [waiting] : [])];
}

function hostOf({ url }: AnchorService): string {
  return new URL(url).host;
}
