// Overseers exchange members' states and orders directly. So someone who can write the database cannot hide a
// removal or a hold from an overseer that was down, is new, or had not read the row yet.
import { randomUUID, X509Certificate } from "node:crypto";
import type { TLSSocket } from "node:tls";
import { LoricaError } from "../../base/errors.js";
import { overseerId } from "../../policy/orders/names.js";
import { OverseerChannel } from "../member/client.js";
import { type Svid, spiffeIdOf } from "../member/svid.js";
import { isLeaf } from "./authority.js";
import type { OverseerCredentials } from "./credentials.js";
import type { LocalCopy, ReplicatedFact } from "./local-copy.js";
import type { OrderStore } from "./order-store.js";
import type { OverseerSecrets } from "./secrets.js";

export const PEER_PATH = "/v1/peers";
const FACTS_AT_ONCE = 500;
const IDLE_TIMEOUT_MS = 3000;

interface PeerRequest {
  readonly epoch: number;
  /**
   * For each peer process, the last change number that the caller has received. One URL can lead to several
   * processes.
   */
  readonly cursors: Readonly<Record<string, number>>;
  readonly facts: readonly ReplicatedFact[];
}

interface PeerResponse {
  readonly epoch: number;
  readonly process: string;
  readonly changes: readonly { readonly fact: ReplicatedFact; readonly change: number }[];
}

export class Peers {
  readonly #process = randomUUID();
  readonly #cursors: Record<string, number> = {};
  #open: { svid: Svid; channel: OverseerChannel } | undefined;

  constructor(
    private readonly secrets: OverseerSecrets,
    private readonly credentials: OverseerCredentials,
    private readonly copy: LocalCopy,
    private readonly orderStore: OrderStore,
  ) {}

  /** Sends `facts` to every reachable overseer, and fetches what each has learned since the last exchange. */
  async exchange(facts: readonly ReplicatedFact[] = []): Promise<void> {
    await Promise.allSettled(this.secrets.urls.map((url) => this.#exchangeWith(url, facts)));
  }

  /**
   * Handles another overseer's request. Facts are exchanged only with one that has the current keys. One with
   * older keys gets only the current epoch, from which it learns that its keys are retired.
   */
  async answer(socket: TLSSocket, readRequest: () => Promise<PeerRequest>): Promise<PeerResponse> {
    const { domain, authority, epoch } = this.secrets;
    const certificate = socket.authorized ? socket.getPeerX509Certificate() : undefined;
    if (!certificate || spiffeIdOf(certificate) !== overseerId(domain) || !isLeaf(certificate))
      throw new LoricaError("ROLE_REFUSED", "only an overseer can call this");
    const reply = { epoch, process: this.#process, changes: [] };
    if (authority && !certificate.verify(new X509Certificate(authority.certificate).publicKey)) return reply;
    const request = await readRequest();
    if (!(await this.#learn(epoch, request.epoch, request.facts))) return reply;
    return { ...reply, changes: this.copy.since(request.cursors[this.#process] ?? 0, FACTS_AT_ONCE) };
  }

  close(): void {
    this.#open?.channel.close();
  }

  async #exchangeWith(url: string, facts: readonly ReplicatedFact[]): Promise<void> {
    for (let isMore = true; isMore; ) {
      const { epoch } = this.secrets;
      const body: PeerRequest = { epoch, cursors: this.#cursors, facts };
      const reply = await this.#channel().call<PeerResponse>("POST", PEER_PATH, {
        url,
        body,
        silenceMs: IDLE_TIMEOUT_MS,
      });
      const received = reply.changes.map(({ fact }) => fact);
      if (!(await this.#learn(epoch, reply.epoch, received))) return;
      const last = reply.changes.at(-1);
      if (last) this.#cursors[reply.process] = last.change;
      isMore = reply.changes.length === FACTS_AT_ONCE;
    }
  }

  /**
   * Learns a peer's facts. Returns false and learns nothing unless the peer was authenticated under keys that
   * are still current. Facts carry no tag, so one sent with stolen old keys would be stored under the new
   * keys.
   */
  async #learn(
    authenticatedEpoch: number,
    peerEpoch: number,
    facts: readonly ReplicatedFact[],
  ): Promise<boolean> {
    const { secrets } = this;
    if (authenticatedEpoch !== secrets.epoch || peerEpoch < secrets.epoch) return false;
    secrets.reportedEpoch = Math.max(secrets.reportedEpoch, peerEpoch);
    if (secrets.isRetired || secrets.reportedEpoch > secrets.epoch) return false;
    const learned = this.copy.learn(facts);
    if (learned.some(({ kind }) => kind === "order")) await this.orderStore.catchUpWithCopy();
    await this.copy.save();
    return true;
  }

  /**
   * The channel to the other overseers. Unlike the server, which also accepts former roots, it trusts only
   * the current one.
   */
  #channel(): OverseerChannel {
    const { svid } = this.credentials;
    if (this.#open?.svid !== svid) {
      this.close();
      const bundle = this.secrets.authority?.certificate ?? svid.bundle;
      const channel = new OverseerChannel(this.secrets.urls, { ...svid, bundle }, this.secrets.domain);
      this.#open = { svid, channel };
    }
    return this.#open.channel;
  }
}
