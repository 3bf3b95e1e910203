// Overseers tell each other of members and orders directly. So whoever writes the database cannot hide a removal or
// a hold from one that was down, is new, or had not read the row yet.
import { randomUUID, X509Certificate } from "node:crypto";
import type { TLSSocket } from "node:tls";
import { LoricaError } from "../../base/errors.js";
import { overseerId } from "../../policy/orders/names.js";
import { OverseerChannel } from "../member/client.js";
import { type Svid, spiffeIdOf } from "../member/svid.js";
import { isLeaf } from "./authority.js";
import type { Credentials } from "./credentials.js";
import type { Fact, LocalCopy } from "./local-copy.js";
import type { OrderBook } from "./order-book.js";
import type { Secrets } from "./secrets.js";

export const PEER_PATH = "/v1/peers";
const FACTS_AT_ONCE = 500;
const SILENCE_MS_MAX = 3000;

interface Question {
  readonly epoch: number;
  /** By process, the last change that the caller has. One URL can lead to several processes. */
  readonly cursors: Readonly<Record<string, number>>;
  readonly facts: readonly Fact[];
}

interface Reply {
  readonly epoch: number;
  readonly process: string;
  readonly changes: readonly { readonly fact: Fact; readonly change: number }[];
}

export class Peers {
  readonly #process = randomUUID();
  readonly #cursors: Record<string, number> = {};
  #open: { svid: Svid; channel: OverseerChannel } | undefined;

  constructor(
    private readonly secrets: Secrets,
    private readonly credentials: Credentials,
    private readonly copy: LocalCopy,
    private readonly book: OrderBook,
  ) {}

  /** Gives `facts` to each overseer that can be reached, and takes what they have learned since the last time. */
  async exchange(facts: readonly Fact[] = []): Promise<void> {
    await Promise.allSettled(this.secrets.urls.map((url) => this.#exchangeWith(url, facts)));
  }

  /** Only an overseer with the current keys is heard or told anything. One with older keys learns that they are retired. */
  async answer(socket: TLSSocket, readQuestion: () => Promise<Question>): Promise<Reply> {
    const { domain, authority, epoch } = this.secrets;
    const certificate = socket.authorized ? socket.getPeerX509Certificate() : undefined;
    if (!certificate || spiffeIdOf(certificate) !== overseerId(domain) || !isLeaf(certificate))
      throw new LoricaError("ROLE_REFUSED", "only an overseer can call this");
    const reply = { epoch, process: this.#process, changes: [] };
    if (authority && !certificate.verify(new X509Certificate(authority.certificate).publicKey)) return reply;
    const question = await readQuestion();
    if (!(await this.#take(epoch, question.epoch, question.facts))) return reply;
    return { ...reply, changes: this.copy.since(question.cursors[this.#process] ?? 0, FACTS_AT_ONCE) };
  }

  close(): void {
    this.#open?.channel.close();
  }

  async #exchangeWith(url: string, facts: readonly Fact[]): Promise<void> {
    for (let isMore = true; isMore; ) {
      const { epoch } = this.secrets;
      const body: Question = { epoch, cursors: this.#cursors, facts };
      const reply = await this.#channel().call<Reply>("POST", PEER_PATH, {
        url,
        body,
        silenceMs: SILENCE_MS_MAX,
      });
      const told = reply.changes.map(({ fact }) => fact);
      if (!(await this.#take(epoch, reply.epoch, told))) return;
      const last = reply.changes.at(-1);
      if (last) this.#cursors[reply.process] = last.change;
      isMore = reply.changes.length === FACTS_AT_ONCE;
    }
  }

  /**
   * False, with nothing learned, unless the peer was checked under keys that are still the fleet's. Facts carry no
   * tag, so one from a thief of the old keys would be written to the database under the new ones.
   */
  async #take(checkedUnder: number, peerEpoch: number, facts: readonly Fact[]): Promise<boolean> {
    const { secrets } = this;
    if (checkedUnder !== secrets.epoch || peerEpoch < secrets.epoch) return false;
    secrets.reportedEpoch = Math.max(secrets.reportedEpoch, peerEpoch);
    if (secrets.isRetired || secrets.reportedEpoch > secrets.epoch) return false;
    const news = this.copy.learn(facts);
    if (news.some(({ kind }) => kind === "order")) await this.book.catchUpWithCopy();
    await this.copy.save();
    return true;
  }

  /** It trusts the current root alone, where the server also accepts former ones. */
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
