import { expect, test } from "vitest";
import { AS_KEEPER, MADE, openCopy } from "./copy.js";

test("evidence: a stranger verifies each file", async () => {
  const { at, json, lorica, read } = openCopy();
  const stranger = { env: { LORICA_HOME: at("stranger") } };
  const pinned = `--pubkey ${MADE.firstKey} --tsa-ca tsa-root.pem`;
  const bundle = await lorica(
    `verify coder.bundle.jsonl ${pinned} --checkpoint first-key.checkpoint`,
    stranger,
  );
  for (const said of [`${MADE.records} records verified`, "says the authority CN=signer", "each as sealed"])
    expect(bundle).toContain(said);
  await lorica(
    `verify coder.bundle.jsonl ${pinned} --checkpoint cosigned.checkpoint --witness ${MADE.witness}`,
    stranger,
  );
  await lorica(`verify refusal.receipt.json ${pinned}`, stranger);
  expect(await lorica(`verify --report run.report.html ${pinned}`, stranger)).toContain(MADE.run);
  expect(
    await json("agent card --verify coder.agent-card.json --chain coder.bundle.jsonl", stranger),
  ).toMatchObject({
    name: "coder",
    track_record: { tasks: { verified: 1 } },
    society: { name: "guild", karma: 3 },
  });
  expect(await json(`society verify guild.jsonl --head ${MADE.society.head}`, stranger)).toMatchObject(
    MADE.society,
  );
  expect(await json(`verify keeper.chain.json --pubkey ${MADE.keeperKey}`, stranger)).toMatchObject({
    capsules_verified: JSON.parse(read("handed/keeper.chain.json")).length,
  });
});

test("carrying: a vault comes back from its backups and its blocks, and an export imports", async () => {
  const { json, lorica, read } = openCopy();
  const exported = JSON.parse(read("handed/coder.memories.json"));
  const restore = (keys: string, agent: string) =>
    json(`memory restore --backup ${keys} --car coder.car --agent ${agent}`);
  const exportOf = async (agent: string) => JSON.parse(await lorica(`memory export --agent ${agent}`));
  // The older backup still has the forgotten memory's share, so it takes the tombstone to keep that out.
  for (const keys of ["coder.keys", "coder.older.keys"]) {
    expect(await restore(keys, keys)).toMatchObject({ forgotten: 1, missing: 0 });
    expect(await exportOf(keys)).toEqual(exported);
  }
  expect(await json("memory status --agent coder.keys")).toMatchObject({
    identity: JSON.parse(read("handed/coder.card")).id,
  });

  await lorica("memory import coder.memories.json --agent imported");
  const messagesOf = (all: { messages: object[] }[]) => all.flatMap(({ messages }) => messages);
  expect(messagesOf(await exportOf("imported"))).toEqual(messagesOf(exported));

  const before = read("handed/coder.keys");
  await lorica("memory add later");
  expect(read("handed/coder.keys").slice(0, 8192)).toBe(before.slice(0, 8192));
  await lorica("memory export --car coder.car");
  await restore("coder.keys", "newest");
  expect((await exportOf("newest")).at(-1).messages).toMatchObject([{ content: "later" }]);
});

test("sharing: tokens, profiles and a proof open for whom they were made", async () => {
  const { json, lorica, read, at, plant } = openCopy();
  const { id } = JSON.parse(read("handed/coder.card"));
  plant(at("handed/both.token"), read("handed/imported.token") + read("handed/waiting.token"));
  await lorica("memory import --token both.token --from coder.card", AS_KEEPER);
  expect(JSON.parse(await lorica("memory export", AS_KEEPER)).slice(1)).toMatchObject([
    { from: { id, cid: MADE.cids.deploys }, messages: [{ content: "Deploys go out on Tuesdays" }] },
    { from: { id, cid: MADE.cids.superseded }, messages: [{ content: "Deploys go out on Mondays" }] },
  ]);
  await lorica("memory profile import user-8.enclosed.json", AS_KEEPER);
  expect(await json("memory profile list", AS_KEEPER)).toMatchObject([
    { id: "user-7", score: 6 },
    { id: "user-8", score: 1 },
  ]);
  await lorica("memory profile verify user-7.profile.json --issuer coder.card");
  expect(
    await json("memory profile verify user-7.proof.json --issuer coder.card --challenge 81f3"),
  ).toMatchObject({
    says: expect.stringContaining('"score above 5" was true of user-7'),
  });
  await lorica("memory grant keeper.card --session people");
});
