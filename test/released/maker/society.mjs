// A society with a paid contract, an open one, a rule pack and an adopted proposal.
import { HANDED, json, lorica, write } from "./commands.mjs";

export async function makeSociety() {
  await lorica("society found guild --endowment 1000 --quorum 1 --trust 1");
  for (const agent of ["coder", "payer"]) await lorica(`society join --agent ${agent}`);
  await lorica("society firm acme coder payer --steward");
  const terms = ["--firm", "acme", "--role", "code=coder:300:sum.sh", "--with", write("want.txt", "5\n")];
  const offer = ["society", "contract", "Sum a list", ...terms, "--check", "sh sum.sh | cmp - want.txt"];
  const { contract } = await json([...offer, "--steward"]);
  await lorica(["society", "commit", `${contract}`, write("sum.sh", "echo 5\n"), "--lesson", "Add up."]);
  await lorica(`society check ${contract}`);
  await lorica(`society feedback ${contract} coder good --steward`);
  await lorica("society teach --royalty 10");
  await lorica("society pay payer 50");
  await lorica("society propose --block-tool wire_money");
  await lorica("society sync");
  await lorica("society generation");
  const { contract: openContract } = await json([...offer, "--steward"]);
  await lorica(`society export --out ${HANDED}/guild.jsonl`);
  return { openContract, society: await json("society status") };
}
