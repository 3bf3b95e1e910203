import { execFileSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import * as kit from "@solana/kit";
import { FailedTransactionMetadata, LiteSVM } from "litesvm";
import { onTestFinished } from "vitest";
import type { World } from "./world.js";

async function serve(answer: (body: Buffer) => string | Buffer) {
  const service = {
    url: "",
    requests: 0,
    retryAfters: [] as string[],
    state: "up" as "up" | "down" | "silent",
  };
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    service.requests++;
    const retryAfter = service.retryAfters.shift();
    if (retryAfter !== undefined)
      response.writeHead(429, retryAfter ? { "retry-after": retryAfter } : {}).end();
    else if (service.state === "down") response.writeHead(503).end();
    else if (service.state === "up") response.end(answer(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  service.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/?key=hunter22`;
  return service;
}

/** `openssl ts` behind HTTP, with a root and an intermediate of its own. */
export async function startAuthority(world: World, name = "tsa", key = "rsa:2048") {
  const folder = join(world.root, name);
  world.write(
    join(folder, "config"),
    `[tsa]\ndefault_tsa = t\n[t]\nserial = serial\nsigner_cert = signer.pem\nsigner_key = signer.key\ncerts = middle.pem
signer_digest = sha256\ndefault_policy = 1.2.3.4\ndigests = sha256\n[req]\ndistinguished_name = req\n`,
  );
  const openssl = (args: string) => execFileSync("openssl", args.split(" "), { cwd: folder, stdio: "pipe" });
  function certify(subject: string, issuer: string | undefined, extension: string) {
    const by = issuer ? ` -CA ${issuer}.pem -CAkey ${issuer}.key` : "";
    openssl(
      `req -config config -x509 -nodes -newkey ${key} -subj /CN=${subject} -keyout ${subject}.key -out ${subject}.pem ${extension}${by}`,
    );
  }
  const authority = "-addext basicConstraints=critical,CA:true -addext keyUsage=critical,keyCertSign";
  certify("root", undefined, authority);
  certify("middle", "root", authority);
  certify("signer", "middle", "-addext extendedKeyUsage=critical,timeStamping");
  const service = await serve((query) => {
    world.write(join(folder, "query"), query);
    return openssl("ts -reply -config config -queryfile query");
  });
  const ca = join(folder, "root.pem");
  return Object.assign(service, {
    ca,
    folder,
    openssl,
    certify,
    flags: ["--tsa", service.url, "--tsa-ca", ca],
    read: (file: string) => readFileSync(join(folder, file)),
  });
}

/** LiteSVM runs the real programs and has no server, so the calls that Lorica makes are answered here. */
export async function startNode(world: World, genesis = "5".repeat(44)) {
  const svm = new LiteSVM();
  const { d = "", x = "" } = generateKeyPairSync("ed25519").privateKey.export({ format: "jwk" });
  const keypair = Buffer.concat([d, x].map((half) => Buffer.from(half, "base64url")));
  const payer = kit.getAddressDecoder().decode(keypair.subarray(32));
  const landed = new Map<string, string>();
  const history: { error?: { code: number; message: string } } = {};
  /** `loses` is what the network drops of `sendTransaction`: every request, or one answer. */
  const network: { height: number; loses?: "request" | "answer" | undefined } = { height: 1 };
  const methods: Record<string, (first: string) => unknown> = {
    getBalance: (address) => ({ context: { slot: 1 }, value: Number(svm.getBalance(kit.address(address))) }),
    getBlockHeight: () => network.height,
    getGenesisHash: () => genesis,
    getLatestBlockhash: () => ({
      context: { slot: 1 },
      value: { blockhash: svm.latestBlockhash(), lastValidBlockHeight: network.height + 150 },
    }),
    getTransaction: (id) =>
      landed.has(id)
        ? { slot: 1, blockTime: 1_800_000_000, meta: { err: null }, transaction: [landed.get(id), "base64"] }
        : null,
    sendTransaction(wire) {
      const transaction = kit.getTransactionDecoder().decode(Buffer.from(wire, "base64"));
      const result = svm.sendTransaction(transaction);
      if (result instanceof FailedTransactionMetadata)
        throw new Error(`Transaction simulation failed: ${result}`);
      landed.set(kit.getSignatureFromTransaction(transaction), wire);
      return kit.getSignatureFromTransaction(transaction);
    },
  };
  const service = await serve((body) => {
    const { id, method, params } = JSON.parse(String(body));
    if (method === "sendTransaction" && network.loses) {
      if (network.loses === "answer") {
        methods.sendTransaction(params[0]);
        svm.expireBlockhash(); // So a memo that is signed again is another transaction.
        network.loses = undefined;
      }
      return "";
    }
    if (method === "getTransaction" && history.error)
      return JSON.stringify({ jsonrpc: "2.0", id, ...history });
    try {
      return JSON.stringify({ jsonrpc: "2.0", id, result: methods[method](params[0]) });
    } catch (error) {
      return JSON.stringify({
        jsonrpc: "2.0",
        id,
        error: { code: -32002, message: (error as Error).message },
      });
    }
  });
  const wallet = world.write(join(world.root, `${payer}.json`), JSON.stringify([...keypair]));
  return Object.assign(service, {
    svm,
    landed,
    history,
    network,
    payer,
    wallet,
    fund: () => svm.airdrop(payer, kit.lamports(1_000_000_000n)),
    flags: ["--rpc", service.url, "--wallet", wallet],
  });
}
