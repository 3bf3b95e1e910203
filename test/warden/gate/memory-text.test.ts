import { expect, test } from "vitest";
import { wrapAsRecalled } from "../../../src/memory/prompt-tags.js";
import { NOT_KEPT, SeenMemories } from "../../../src/warden/gate/memory-text.js";

test.each([
  ["The key is under the mat.", "So the key is under the mat, I see.", `So ${NOT_KEPT}, I see.`],
  ["金庫の番号は七三五です", "はい、金庫の番号は七三五です。", `はい、${NOT_KEPT}。`],
  [JSON.stringify({ text: "one two\nthree four five" }), "One two three four five!", `${NOT_KEPT}!`],
  ["I changed src/a/b/c/d.ts today", "See src/a/b/c/d.ts and the key", "See src/a/b/c/d.ts and the key"],
])("what an answer quotes of %j is removed, even some requests later", (memory, answer, kept) => {
  const memories = new SeenMemories();
  memories.addFrom({ input: [{ content: `${wrapAsRecalled(memory)} and the key` }] });
  memories.addFrom({ previous_response_id: "first", input: [] });
  expect(memories.withoutQuotations(answer)).toBe(kept);
});
