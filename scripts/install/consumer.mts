// A user's program. It is compiled against the installed package, and run.
import assert from "node:assert/strict";
import { openLedger } from "lorica/ledger";
import { openMemory } from "lorica/memory";
import { compileSchema, createVocabulary } from "lorica/schema";

const ledger = await openLedger({ agent: "library" });
const sealed = await ledger.append({ type: "tool", trigger: { request: "deploy" } });
const hashes: string[] = [];
for await (const { record } of ledger.read({ type: "tool" })) hashes.push(record.hash);
assert.deepEqual(hashes, [sealed.hash]);
await ledger.close();

const memory = await openMemory({ agent: "library" });
const { cid } = await memory.add({
  session: "one",
  messages: [{ role: "user", content: "The office serves tea" }],
});
assert.equal((await memory.search("what does the office serve?"))[0]?.cid, cid);
await memory.forget(cid);
assert.deepEqual(await memory.search("what does the office serve?"), []);
await memory.close();

const tokens = ["true", "7", ""].map((text) => new TextEncoder().encode(text));
const matcher = compileSchema({ type: "boolean" }, createVocabulary({ tokens, eos: [2] })).matcher();
assert.equal(matcher.mask()[0], 0b001);
assert.ok(matcher.accept(0));
assert.equal(matcher.mask()[0], 0b100);
