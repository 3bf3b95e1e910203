import { errorCode, LoricaError } from "../../base/errors.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import { readFirstAnnouncement } from "../../ledger/epochs.js";
import { readStoredPolicy } from "../../policy/constitution/store.js";
import { parseCheckpoint } from "../../record/proof/checkpoint.js";
import { BATCH_RECORDS_MAX, type ChainPosition } from "../member/api-types.js";
import { parseOverseerError } from "../member/client.js";
import type { FleetLink } from "../member/link.js";

const BATCH_CHARACTERS = 1 << 20;
const RACES_MAX = 5;
/**
 * Finds the policy hashes in a batch without parsing it. Text within a string cannot match, as its quotes are
 * escaped.
 */
const POLICY = /"policy":"([0-9a-f]{64})"/g;

/**
 * Uploads one agent's chain. The overseer reports how many records it has and accepts only the next ones, so
 * a lost or repeated request cannot cause a gap or a duplicate.
 */
export class ChainUploader {
  #position: (ChainPosition & { cosigned: number }) | undefined;
  readonly #sentPolicies = new Set<string>();

  /** `path` is the chain's path in the overseer's API. */
  constructor(
    private readonly link: FleetLink,
    private readonly agent: string,
    private readonly path: string,
  ) {}

  /** How many records the overseer has acknowledged, and how many of them it has cosigned. */
  get sent(): { size: number; cosigned: number } {
    return this.#position ?? { size: 0, cosigned: 0 };
  }

  /**
   * Forgets the overseer's position, so that the next upload asks for it again. Its database may have been
   * restored.
   */
  invalidate(): void {
    this.#position = undefined;
    this.#sentPolicies.clear();
  }

  /**
   * Uploads records until the overseer has `size` of them. Retries if another process uploads at the same
   * time.
   */
  async uploadUpTo(ledger: AgentLedger, size: number): Promise<void> {
    for (let races = 0; ; ) {
      try {
        this.#position ??= await this.#fetchPosition(ledger);
        if (this.#position.size >= size) return;
        this.#position = {
          ...this.#position,
          ...(await this.#uploadBatch(ledger, this.#position.size, size)),
        };
      } catch (error) {
        this.invalidate();
        if (errorCode(error) !== "CHAIN_MOVED" || ++races > RACES_MAX) throw error;
      }
    }
  }

  /** Has the overseer cosign a checkpoint of the chain as it is now, and verifies the cosignature. */
  async cosign(ledger: AgentLedger): Promise<void> {
    const { note, size } = parseCheckpoint(await ledger.checkpoint());
    await this.uploadUpTo(ledger, size);
    const { cosigned, size: held } = this.sent;
    if (cosigned >= size || held > size) return; // Another process got there first.
    const proof = (await ledger.consistencyProof(cosigned, size)).map(
      (hash) => `${Buffer.from(hash, "hex").toString("base64")}\n`,
    );
    const answer = await this.link.client.send("POST", "/add-checkpoint", {
      body: `old ${cosigned}\n${proof.join("")}\n${note}`,
    });
    if (answer.status !== 200) {
      this.invalidate();
      const error = parseOverseerError(answer);
      if (answer.status === 409 || error.code === "CHAIN_UNEQUAL") return this.uploadUpTo(ledger, size);
      throw error;
    }
    if (!(await this.link.findCosigner(note + answer.text)))
      throw new LoricaError("FLEET_REFUSED", "the overseer's cosignature is invalid");
    this.#position &&= { ...this.#position, cosigned: size };
  }

  /**
   * Registers the chain and returns the overseer's position in it. Throws if the overseer has a different
   * history.
   */
  async #fetchPosition(ledger: AgentLedger): Promise<ChainPosition & { cosigned: number }> {
    const body = await readFirstAnnouncement({ home: this.link.home, agent: this.agent });
    const position = await this.link.call<ChainPosition & { cosigned: number }>("PUT", this.path, { body });
    const { size, head } = position;
    const localHead = size === 0 ? null : (await ledger.newest({ sequence: size - 1 }))?.hash;
    if (localHead === head) return position;
    throw new LoricaError(
      "CHAIN_FORKED",
      `the overseer has ${size} records of agent ${this.agent}, and the chain here ${localHead ? "has different records in their place" : "is shorter"}`,
      "it was altered, or restored from a backup; the overseer keeps its copy, and new work needs a new agent name",
    );
  }

  async #uploadBatch(ledger: AgentLedger, from: number, size: number): Promise<ChainPosition> {
    let body = "";
    for await (const { json } of ledger.lines(from, Math.min(size, from + BATCH_RECORDS_MAX))) {
      if (body && body.length + json.length > BATCH_CHARACTERS) break;
      body += `${json}\n`;
    }
    for (const [, hash = ""] of body.matchAll(POLICY)) await this.#uploadPolicy(hash);
    return this.link.call("POST", `${this.path}/records?from=${from}`, { body });
  }

  /**
   * Uploads a policy's text. A missing, damaged or oversized one is skipped so that the records still go; an
   * export lists it as missing.
   */
  async #uploadPolicy(hash: string): Promise<void> {
    if (this.#sentPolicies.has(hash)) return;
    try {
      await this.link.call("PUT", `${this.path}/policies/${hash}`, {
        body: readStoredPolicy(this.link.home, hash).text,
      });
    } catch (error) {
      if (!/^POLICY_|^REQUEST_TOO_LARGE$|^LIMIT_REACHED$/.test(errorCode(error) ?? "")) throw error;
    }
    this.#sentPolicies.add(hash);
  }
}
