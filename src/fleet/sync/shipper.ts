import { errorCode, LoricaError } from "../../base/errors.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import { readFirstAnnouncement } from "../../ledger/epochs.js";
import { readKeptPolicy } from "../../policy/constitution/store.js";
import { parseCheckpoint } from "../../record/proof/checkpoint.js";
import { errorIn } from "../member/client.js";
import type { Link } from "../member/link.js";
import { BATCH_RECORDS_MAX, type Position } from "../member/reports.js";

const BATCH_CHARACTERS = 1 << 20;
const RACES_MAX = 5;
/** Only a hint of which policies to send: within a string, these quotes would be escaped. */
const POLICY = /"policy":"([0-9a-f]{64})"/g;

/**
 * Sends one agent's chain. The overseer says how much it holds, and takes records only from there on,
 * so nothing that is lost or sent twice on the way can leave a gap or a duplicate.
 */
export class Shipper {
  #position: (Position & { cosigned: number }) | undefined;
  readonly #sentPolicies = new Set<string>();

  /** `path` is the chain's at the overseer. */
  constructor(
    private readonly link: Link,
    private readonly agent: string,
    private readonly path: string,
  ) {}

  /** How many records the overseer has acknowledged, and how many of them it has cosigned. */
  get sent(): { size: number; cosigned: number } {
    return this.#position ?? { size: 0, cosigned: 0 };
  }

  /** The next step asks the overseer again, whose database may have been restored. */
  doubt(): void {
    this.#position = undefined;
    this.#sentPolicies.clear();
  }

  async shipUpTo(ledger: AgentLedger, size: number): Promise<void> {
    for (let races = 0; ; ) {
      try {
        this.#position ??= await this.#locate(ledger);
        if (this.#position.size >= size) return;
        this.#position = { ...this.#position, ...(await this.#shipBatch(ledger, this.#position.size, size)) };
      } catch (error) {
        this.doubt();
        if (errorCode(error) !== "CHAIN_MOVED" || ++races > RACES_MAX) throw error;
      }
    }
  }

  /** Has the overseer witness the chain as it is now. */
  async cosign(ledger: AgentLedger): Promise<void> {
    const { note, size } = parseCheckpoint(await ledger.checkpoint());
    await this.shipUpTo(ledger, size);
    const { cosigned, size: held } = this.sent;
    if (cosigned >= size || held > size) return; // Another process was quicker.
    const proof = (await ledger.consistencyProof(cosigned, size)).map(
      (hash) => `${Buffer.from(hash, "hex").toString("base64")}\n`,
    );
    const answer = await this.link.client.send("POST", "/add-checkpoint", {
      body: `old ${cosigned}\n${proof.join("")}\n${note}`,
    });
    if (answer.status !== 200) {
      this.doubt();
      const error = errorIn(answer);
      if (answer.status === 409 || error.code === "CHAIN_UNEQUAL") return this.shipUpTo(ledger, size);
      throw error;
    }
    if (!(await this.link.cosignerOf(note + answer.text)))
      throw new LoricaError("FLEET_REFUSED", "the overseer's cosignature does not hold");
    this.#position &&= { ...this.#position, cosigned: size };
  }

  async #locate(ledger: AgentLedger): Promise<Position & { cosigned: number }> {
    const body = await readFirstAnnouncement({ home: this.link.home, agent: this.agent });
    const position = await this.link.call<Position & { cosigned: number }>("PUT", this.path, { body });
    const { size, head } = position;
    const own = size === 0 ? null : (await ledger.newest({ sequence: size - 1 }))?.hash;
    if (own === head) return position;
    throw new LoricaError(
      "CHAIN_FORKED",
      `the overseer holds ${size} records of agent ${this.agent}, and the chain here ${own ? "has others in their place" : "is shorter"}`,
      "it was altered, or restored from a backup; the overseer keeps its copy, and new work needs a new agent name",
    );
  }

  async #shipBatch(ledger: AgentLedger, from: number, size: number): Promise<Position> {
    let body = "";
    for await (const { json } of ledger.lines(from, Math.min(size, from + BATCH_RECORDS_MAX))) {
      if (body && body.length + json.length > BATCH_CHARACTERS) break;
      body += `${json}\n`;
    }
    for (const [, hash = ""] of body.matchAll(POLICY)) await this.#shipPolicy(hash);
    return this.link.call("POST", `${this.path}/records?from=${from}`, { body });
  }

  /** A policy that is gone or damaged must not hold the records back. An export says which it lacks. */
  async #shipPolicy(hash: string): Promise<void> {
    if (this.#sentPolicies.has(hash)) return;
    try {
      await this.link.call("PUT", `${this.path}/policies/${hash}`, {
        body: readKeptPolicy(this.link.home, hash).text,
      });
    } catch (error) {
      if (!/^POLICY_|^REQUEST_TOO_LARGE$|^LIMIT_REACHED$/.test(errorCode(error) ?? "")) throw error;
    }
    this.#sentPolicies.add(hash);
  }
}
