// What stands in for outside services, on the loopback of the maker's own network namespace.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { HANDED, write } from "./commands.mjs";

/** @param {(body: Buffer) => string | Buffer} answer */
async function serve(answer) {
  const server = createServer(async (request, response) => response.end(answer(await buffer(request))));
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
}

/** A model that makes these calls in turn.
 * @param {...{ name: string, arguments: object }} calls */
export function startModel(...calls) {
  return serve(() => {
    const message = { role: "assistant", content: JSON.stringify(calls.shift()) };
    const usage = { prompt_tokens: 100, completion_tokens: 10 };
    return JSON.stringify({ choices: [{ index: 0, finish_reason: "stop", message }], usage });
  });
}

/** A Solana node that takes one transaction, and calls it final. `answers` is all that it says, by method. */
export async function startNode() {
  const digest = "1".repeat(32);
  /** @type {Record<string, unknown>} */
  const answers = {
    getGenesisHash: digest,
    getLatestBlockhash: { value: { blockhash: digest } },
    sendTransaction: digest,
  };
  const url = await serve((body) => {
    const { method, params } = JSON.parse(String(body));
    if (method === "sendTransaction")
      answers.getTransaction = {
        blockTime: Math.floor(Date.now() / 1000),
        meta: { err: null },
        transaction: [params[0], "base64"],
      };
    return JSON.stringify({ result: answers[method] });
  });
  return { url, answers };
}

/** `openssl ts` behind HTTP. Its certificates last a day, so the stamp must outlive them. */
export function startAuthority() {
  const cwd = "/home/user/tsa";
  write(
    `${cwd}/config`,
    `[tsa]\ndefault_tsa = t\n[t]\nserial = serial\nsigner_cert = signer.pem\nsigner_key = signer.key
signer_digest = sha256\ndefault_policy = 1.2.3.4\ndigests = sha256\n[req]\ndistinguished_name = req\n`,
  );
  /** @param {string} args */
  const openssl = (args) => execFileSync("openssl", args.split(" "), { cwd, stdio: "pipe" });
  const certify = "req -config config -x509 -days 1 -nodes -newkey rsa:2048";
  const root = `${HANDED}/tsa-root.pem`;
  openssl(
    `${certify} -subj /CN=root -keyout root.key -out ${root} -addext basicConstraints=critical,CA:true -addext keyUsage=critical,keyCertSign`,
  );
  openssl(
    `${certify} -subj /CN=signer -keyout signer.key -out signer.pem -CA ${root} -CAkey root.key -addext extendedKeyUsage=critical,timeStamping`,
  );
  return serve((query) => {
    writeFileSync(`${cwd}/query`, query);
    return openssl("ts -reply -config config -queryfile query");
  });
}
