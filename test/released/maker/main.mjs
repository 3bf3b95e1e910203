// Runs as `user` on `laptop`, in the namespaces that ../make.mjs has entered.
import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { HANDED, OUT, WORKSPACE, write } from "./commands.mjs";
import { makeDatabase } from "./database.mjs";
import { makeFleet, makeSealedHome } from "./machines.mjs";
import { crash, handOver, makeRuns } from "./runs.mjs";
import { makeSociety } from "./society.mjs";
import { makeVaults } from "./vaults.mjs";

Object.assign(process.env, {
  LORICA_HOME: `${OUT}/home`,
  LORICA_AGENT: "coder",
  LORICA_BACKUP_PASSPHRASE: "throwaway backup passphrase",
});
mkdirSync(HANDED, { recursive: true });
execFileSync("git", ["init", "-q", "--template=", "-b", "main", WORKSPACE]);

const made = {
  madeMs: Date.now(),
  ...(await makeRuns()),
  ...(await makeVaults()),
  ...(await makeSociety()),
  ...(await handOver()),
  ...(await makeFleet()),
  ...(await makeDatabase()),
  ...(await makeSealedHome()),
};
await crash();
write(`${OUT}/made.json`, JSON.stringify(made));
