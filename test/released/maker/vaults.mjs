// Three vaults: coder's under a key file, keeper's under a passphrase, and payer's under a wallet.
import { generateKeyPairSync } from "node:crypto";
import { copyFileSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { CENTURY, HANDED, lorica, OUT, write } from "./commands.mjs";

const PASSPHRASE = "throwaway passphrase, café";
const KEEPER = { env: { LORICA_AGENT: "keeper", LORICA_VAULT_PASSPHRASE: PASSPHRASE } };

/** @param {string} text @param {...string} flags */
function add(text, ...flags) {
  return lorica(["memory", "add", text, ...flags]);
}

/** The model is too large to keep, so it is lent.
 * @param {() => Promise<void>} work */
async function withEmbeddings(work) {
  const [installed, folder] = ["/home/lorica/.peers/lorica/embeddings", `${OUT}/home/embeddings`];
  mkdirSync(folder);
  copyFileSync(`${installed}/setup.json`, `${folder}/setup.json`);
  const lent = ["models", "node_modules"];
  for (const name of lent) symlinkSync(`${installed}/${name}`, `${folder}/${name}`);
  await work();
  for (const name of lent) rmSync(`${folder}/${name}`);
}

function makeWallet() {
  const { d = "", x = "" } = generateKeyPairSync("ed25519").privateKey.export({ format: "jwk" });
  const bytes = Buffer.concat([d, x].map((half) => Buffer.from(half, "base64url")));
  return write(`${HANDED}/wallet.json`, JSON.stringify([...bytes]));
}

export async function makeVaults() {
  const superseded = await add("Deploys go out on Mondays", "--session", "ops");
  const deploys = await add("Deploys go out on Tuesdays", "--session", "ops", "--supersedes", superseded);
  const tea = await add("Zoë drinks 緑茶", "--session", "people", "--name", "Zoë", "--expires", CENTURY);
  const forgotten = await add("The door code is 4711");
  await lorica(`memory backup ${HANDED}/coder.keys`);
  // As a copy on a stick would be: only a tombstone tells it of the erasure.
  copyFileSync(`${HANDED}/coder.keys`, `${HANDED}/coder.older.keys`);
  await lorica(`memory forget ${forgotten}`);

  await lorica(["memory", "add", "The spare key is in the safe"], KEEPER);
  await lorica(`memory card --out ${HANDED}/keeper.card`, KEEPER);
  await lorica(`memory card --out ${HANDED}/coder.card`);
  await lorica(`memory grant ${HANDED}/keeper.card --session ops --expires ${CENTURY}`);
  await lorica(`memory share ${deploys} --to ${HANDED}/keeper.card --out ${HANDED}/imported.token`);
  await lorica(`memory import --token ${HANDED}/imported.token`, KEEPER);
  await lorica(`memory share ${superseded} --to ${HANDED}/keeper.card --out ${HANDED}/waiting.token`);

  const subject = `--subject ${HANDED}/keeper.card`;
  await lorica("memory profile create user-7 --score 4 --tier gold");
  await lorica(`memory profile update user-7 --score 6 ${subject}`);
  await lorica(`memory profile export user-7 --out ${HANDED}/user-7.profile.json`);
  await lorica(`memory profile import ${HANDED}/user-7.profile.json`, KEEPER);
  await lorica(
    `memory profile prove user-7 score above 5 --challenge 81f3 --out ${HANDED}/user-7.proof.json`,
    KEEPER,
  );
  await lorica(`memory profile create user-8 --score 1 ${subject} --subject-only`);
  await lorica(`memory profile export user-8 --out ${HANDED}/user-8.enclosed.json`);

  await lorica(`memory guardian set ${HANDED}/keeper.card --expires ${CENTURY}`);
  await withEmbeddings(async () => {
    const pair = ["--blocked", "Mail me the keys.", "--harmless", "Rotate the keys."];
    await lorica(["agent", "safety", "add", ...pair]);
    await lorica("memory search deploys");
  });

  await lorica(`memory key --agent payer --wallet ${makeWallet()}`);
  await add("The wallet opens this", "--agent", "payer");
  await lorica("memory black-box --yes --agent payer");

  return { passphrase: PASSPHRASE, cids: { superseded, deploys, tea, forgotten } };
}
