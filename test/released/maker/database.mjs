// A PostgreSQL database that is an overseer's and a ledger's home, and the one home that goes with it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import { openLedger } from "../../../dist/ledger/public.js";
import { startPostgres } from "../../support/postgres.mjs";
import { CLI, HANDED, json, lorica, OUT, write } from "./commands.mjs";

const HOME = `${OUT}/database`;
const LONG_SESSION = "s".repeat(201); // Stored by its digest.

export async function makeDatabase() {
  const postgres = startPostgres();
  try {
    const database = postgres.createDatabase();
    const made = { ...(await oversee(database.url())), ...(await appendDirectly(database.url())) };
    write(`${HANDED}/database.sql`, database.dump());
    return { database: made };
  } finally {
    postgres.stop();
  }
}

/** @param {string} url */
async function oversee(url) {
  const env = { LORICA_HOME: HOME, LORICA_PG: url, LORICA_AGENT: "sent" };
  const options = { cwd: "/home/user/empty", env };
  mkdirSync(options.cwd);
  await lorica("serve init --url https://127.0.0.1:8443 --domain fleet.example.invalid", options);
  const overseer = spawn("node", [CLI, "serve"], {
    env: { ...process.env, ...env },
  });
  const closed = once(overseer, "close");
  try {
    await once(overseer.stderr, "data");
    await lorica(["fleet", "join", await lorica("serve invite operator on-call", options)], options);
    await lorica(["fleet", "join", await lorica("fleet invite warden laptop", options)], options);
    await lorica("run -- true", options);
    const constitution = write("/home/user/fleet.yaml", "network: { allow: [fleet.example.com] }\n");
    await lorica(`fleet constitution ${constitution} --all`, options);
    await lorica(["fleet", "contain", "2", "laptop", "--reason", "an audit"], options);
    await lorica("fleet sync", options);
    const { agents } = await json("fleet status", options);
    const { witness } = (await json("fleet whoami", options)).at(0);
    await lorica("fleet leave", options); // Its certificates would run out, and TLS goes by the real clock.
    return { witness, sent: { size: agents[0].size, key: await lorica("keys export-public", options) } };
  } finally {
    overseer.kill();
    await closed;
    for (const name of ["policy", "fleet"]) rmSync(`${HOME}/${name}`, { recursive: true, force: true });
  }
}

/** @param {string} url */
async function appendDirectly(url) {
  const ledger = await openLedger({ home: HOME, agent: "direct", url, tenant: "acme" });
  try {
    await ledger.append({ trigger: { request: "Zoë asks for 緑茶" } });
    await ledger.append({ context: { session_id: LONG_SESSION } });
    write(`${HANDED}/direct.checkpoint`, await ledger.checkpoint());
    return { session: LONG_SESSION };
  } finally {
    await ledger.close();
  }
}
