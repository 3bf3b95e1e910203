import assert from "node:assert/strict";
import { parseAegis } from "../../../src/memory/aegis/documents.js";
import { parseBucketUrl } from "../../../src/memory/backup/bucket-url.js";
import { computeCid, decryptBlock, makeBlock } from "../../../src/memory/block.js";
import { encrypt } from "../../../src/memory/cipher.js";
import { encryptEnvelope, parseCard } from "../../../src/memory/custody/card.js";
import { publicKeyOfDid, requireDid } from "../../../src/memory/custody/did.js";
import { VaultIdentity } from "../../../src/memory/custody/identity.js";
import { parseChat } from "../../../src/memory/import/chat.js";
import { dayOfNote, parseNote } from "../../../src/memory/import/notes.js";
import { parseClaim } from "../../../src/memory/profile/profile.js";
import { analyseMemory } from "../../../src/memory/search/analysis.js";
import { findPeriod } from "../../../src/memory/search/dates.js";
import { splitPassages } from "../../../src/memory/search/passages.js";
import { packSegment, unpackSegment } from "../../../src/memory/search/segment.js";
import { openToken } from "../../../src/memory/share/tokens.js";
import { isPlainError, ofJson, type Targets } from "../campaign.js";

const json = JSON.stringify;
const KEY = Buffer.alloc(32, 7);
const TIME = "2026-05-01T09:30:00.000Z";
const PROSE = "Yesterday, Ann ran to Zürich on 3rd of May, 2023. 東京に行く？ <b>Why</b> not";

function conversation(content: string) {
  return {
    kind: "messages",
    session: "s",
    supersedes: [],
    messages: [{ role: "user", time: TIME, content }],
  } as never;
}

function identity(): VaultIdentity {
  return new VaultIdentity({ identity: "ab".repeat(32) } as never, {});
}

/** A token that `sender` made for itself, and signed, whatever the block holds. */
function tokenHolding(sender: VaultIdentity, plain: Buffer): unknown {
  const header = `${json({ format: "lorica-memory", version: 1, previous: null })}\n`;
  const block = Buffer.concat([Buffer.from(header), encrypt(KEY, plain, header)]);
  const [{ id, exchange }, cid] = [sender.card, computeCid(block)];
  const key = encryptEnvelope(exchange, KEY, `lorica memory v1 token ${id} ${id} ${cid}`);
  return sender.sign("lorica-token", {
    from: sender.card,
    to: id,
    cid,
    block: block.toString("base64"),
    key,
  });
}

export const MEMORY: Targets = {
  "a memory's block": () => ({
    samples: [makeBlock(KEY, conversation("a"), null)],
    parse(_, bytes) {
      const content = decryptBlock(KEY, bytes);
      return content !== undefined && assert.deepEqual(content, conversation("a"));
    },
  }),
  // A segment is read only once it has been decrypted, so what varies is the text that goes into it.
  "an index segment": () => ({
    samples: [PROSE],
    parse(text) {
      const analysis = { ...analyseMemory(0, "cid", conversation(text)), vectors: Int8Array.of(10, -1) };
      const { analyses } = unpackSegment(packSegment([analysis]));
      assert.deepEqual(analyses, [
        { ...analysis, turns: analysis.turns.map((turn) => ({ ...turn, terms: [] })) },
      ]);
    },
  }),
  "a query's dates": () => ({
    samples: [PROSE, "on 2023-05-03"],
    parse: (text) => findPeriod(text) !== undefined,
  }),
  "a text to screen": () => ({ samples: [PROSE], parse: splitPassages }),
  "a chat to import": () => ({
    samples: [
      `${json({ role: "user", content: [{ text: "a" }], timestamp: 1e9, session: 1 })}\n${json({ type: "e", message: { role: "user", content: "b" } })}`,
      json([
        {
          session: "s",
          from: { id: identity().card.id, cid: "c" },
          messages: [{ id: "1", role: "user", text: "a", time: TIME }],
        },
      ]),
    ],
    parse: (text) => parseChat(text, "chat.jsonl", "s"),
  }),
  "a note to import": () => ({
    samples: ["\n---\ndate: 2026-05-01\n---\n# Head\n\ntext\n```js\n# code\n```\n\n## More\nend"],
    parse(text) {
      dayOfNote(text, "note.md");
      const kept = parseNote(text, TIME).map(({ content }) => content);
      assert.equal(kept.join("").replace(/\s/g, ""), text.replace(/\s/g, ""));
    },
  }),
  "AegisMemory's documents": () => ({
    samples: [
      `@aegismemory\n\ntime: ${TIME}\nsession: s\n\n[09:30:00] user: a\n[09:30:01] bot: b\n\ntags: code, error\n\nmetadata:\n  messageCount: 2\n\nanchor: x`,
      `@cyberdyne\nupdated: ${TIME}\n# Identity\n  telegram: 1\n  username: u\n# Reputation\n  score: 5\n# Contributions\n  - a (2 pts)\n`,
    ],
    declares: (error) => isPlainError(error) || error instanceof SyntaxError, // The importer lists both as troubles.
    parse: parseAegis,
  }),
  "a claim": () => ({
    samples: ["score > 500.5", "Rank within 10", "tier is gold"],
    parse: parseClaim,
  }),
  "a DID": () => ({
    samples: [identity().card.id, "1".repeat(32)],
    parse: (text) => publicKeyOfDid(requireDid(text, "it")),
  }),
  "a bucket's URL": () => ({
    samples: ["s3://bucket.a/prefix/b/"],
    parse: (text) => parseBucketUrl(text, "https://s3.test"),
  }),
  "a key card": () => ({ samples: [json(identity().card)], parse: ofJson(parseCard) }),
  "a share's token": () => {
    const own = identity();
    return {
      samples: [json(tokenHolding(own, Buffer.from(json(conversation("a")))))],
      runs: 200,
      parse: ofJson((token) => openToken(own, token, undefined)),
    };
  },
  "a share's content": () => {
    const own = identity();
    return {
      samples: [json(conversation("a"))],
      runs: 30,
      parse: (_, bytes) => openToken(own, tokenHolding(own, bytes), undefined),
    };
  },
};
