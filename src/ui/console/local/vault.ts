import { measureAgent, measureChain } from "../../../agents/loop/metrics.js";
import { count } from "../../../base/display.js";
import { readAnchorStates } from "../../../ledger/anchors/anchoring.js";
import { serviceName } from "../../../ledger/anchors/model.js";
import { readCustody } from "../../../memory/custody/custody.js";
import { countSealedBlocks, KeylessVault, memoryRecordBuilder } from "../../../memory/keyless-vault.js";
import { Vault } from "../../../memory/vault.js";
import { decode, decodeWithText } from "../../../record/decode.js";
import { ERASURE_DOMAIN, MEMORY_DOMAIN, OPERATOR_DOMAIN } from "../../../record/envelope.js";
import type { OpenAgent } from "../../../warden/operator/open-agent.js";
import { createOperatorCertifier, recordVaultAction } from "../../../warden/operator/vault-actions.js";
import type { LearningView, MemoryView, TimelineRow } from "../api-types.js";
import type { ChainView } from "../backend.js";
import { toTimelineRow } from "../timeline.js";

const OPEN_FOR_MS = 10 * 60_000;
const BLOCKS_PER_PAGE = 50;
const ACTIONS_SHOWN = 20;
const ACTIONS_READ = 1000;
const CONTENT_CHARACTERS_MAX = 5000;

/**
 * The console's access to one agent's memory. While the vault is closed it can list and erase blocks, like
 * the warden, but cannot read them. Contents are shown only for ten minutes after the owner opens it.
 */
export class AgentVault {
  readonly #keylessVault: KeylessVault;
  #open: { vault: Vault; timer: NodeJS.Timeout } | undefined;

  constructor(
    private readonly agent: OpenAgent,
    private readonly chain: ChainView,
  ) {
    this.#keylessVault = new KeylessVault({ home: agent.home, agent: agent.name });
  }

  /** Unlocks the vault. Nothing becomes readable until the act of opening it is sealed in the ledger. */
  async open(passphrase: string | undefined): Promise<string> {
    await this.lock();
    const vault = new Vault({ home: this.agent.home, agent: this.agent.name, passphrase });
    try {
      await vault.records.reconcile();
      await recordVaultAction(this.#keylessVault, "open-vault", "the vault was opened in the console");
    } catch (error) {
      await vault.close();
      throw error;
    }
    this.#open = { vault, timer: setTimeout(() => this.lock().catch(() => {}), OPEN_FOR_MS) };
    return "The vault is open for ten minutes.";
  }

  async lock(): Promise<string> {
    const open = this.#open;
    this.#open = undefined;
    clearTimeout(open?.timer);
    await open?.vault.close();
    return "The vault is closed.";
  }

  async forget(cid: string): Promise<string> {
    const forgotten = await this.#keylessVault.forget(
      [cid],
      createOperatorCertifier(this.#keylessVault, "forget"),
    );
    return forgotten.length > 0 ? "The block was forgotten." : "The block had already been forgotten.";
  }

  /**
   * Lists one page of the blocks before position `before`, newest first. Returns null if the agent has no
   * memory.
   */
  async memory(before: number = Number.MAX_SAFE_INTEGER): Promise<MemoryView | null> {
    const keylessVault = this.#keylessVault;
    if (!(await keylessVault.hasMemory())) return null;
    const { count: total } = await keylessVault.reconcile();
    const { states } = await readAnchorStates(keylessVault);
    const anchoredBlocks = await this.#blocksWithin(
      Math.max(0, ...states.map(({ latest }) => latest?.size ?? 0)),
    );
    const blocks = [];
    for (const block of await keylessVault.store.inventory(before, BLOCKS_PER_PAGE))
      blocks.push({
        ...block,
        isAnchored: block.position < anchoredBlocks,
        content: await this.#contentOf(block.kind, block.cid),
      });
    const acts = await this.chain.records({ domain: OPERATOR_DOMAIN, newestFirst: true }, ACTIONS_READ);
    return {
      total,
      blocks,
      openedBy: await this.#openedBy(),
      isOpen: this.#open !== undefined,
      anchors: states.map(({ service, latest, queued, error }) =>
        [
          serviceName(service),
          latest ? `covers ${count(latest.size, "record")}` : "has anchored nothing yet",
          queued && "one is queued",
          error,
        ]
          .filter(Boolean)
          .join(", "),
      ),
      erasures: (await this.chain.records({ domain: ERASURE_DOMAIN, newestFirst: true }, ACTIONS_SHOWN)).map(
        (record) => toTimelineRow(decode(record)),
      ),
      grants: acts
        .filter((record) => ["grant", "share"].includes(decode(record).act?.statement.act ?? ""))
        .slice(0, ACTIONS_SHOWN)
        .map((record) => toTimelineRow(decode(record))),
    };
  }

  /** Reads the agent's metrics and, if the vault is open, its learned rules. */
  async learning(): Promise<LearningView> {
    const openedBy = await this.#openedBy();
    if (!this.#open) return { openedBy, metrics: await measureChain(this.#keylessVault), rules: null };
    const knowledge = new (await import("../../../memory/rules/agent-knowledge.js")).AgentKnowledge(
      this.#open.vault,
      memoryRecordBuilder(),
    );
    try {
      const rules = [];
      for (const { id, text, origin, status, helped, harmed, broken, evidence } of (
        await knowledge.rulebook.read()
      ).rules)
        rules.push({
          id,
          text,
          origin,
          status,
          helped,
          harmed,
          broken,
          evidence: await Promise.all(evidence.map((uri) => this.#resolve(uri))),
        });
      return { openedBy, metrics: await measureAgent(knowledge), rules };
    } finally {
      knowledge.close();
    }
  }

  async close(): Promise<void> {
    await this.lock();
    await this.#keylessVault.close();
  }

  async #openedBy(): Promise<string | null> {
    return (await readCustody(this.#keylessVault.store))?.owner.by ?? null;
  }

  /** Counts the memory blocks that are sealed by the first `size` records of the chain. */
  async #blocksWithin(size: number): Promise<number> {
    const { ledger } = this.agent;
    const sequence =
      size > 0
        ? (await ledger.sequences({ domain: MEMORY_DOMAIN })).findLast((each) => each < size)
        : undefined;
    const record = sequence === undefined ? undefined : await ledger.newest({ sequence });
    return countSealedBlocks(record);
  }

  async #contentOf(kind: string | null, cid: string): Promise<string | undefined> {
    const vault = this.#open?.vault;
    if (vault && kind === "grant") {
      const grant = (await (await import("../../../memory/share/grants.js")).readGrants(vault.records)).find(
        (each) => each.cid === cid,
      );
      return grant && `For ${grant.card.id}`;
    }
    const memory = kind === "messages" ? await vault?.get(cid) : undefined;
    const text = memory?.messages.map(({ role, name, content }) => `${name ?? role}: ${content}`).join("\n");
    return text && text.length > CONTENT_CHARACTERS_MAX ? `${text.slice(0, CONTENT_CHARACTERS_MAX)}…` : text;
  }

  /**
   * Describes the record that a rule cites as evidence. Any other URI, such as an asset's, is returned
   * unchanged.
   */
  async #resolve(uri: string): Promise<TimelineRow | string> {
    const found = uri.startsWith("capsule://") ? await this.agent.ledger.resolve(uri) : undefined;
    return found ? toTimelineRow(await decodeWithText(found.record, this.chain)) : uri;
  }
}
