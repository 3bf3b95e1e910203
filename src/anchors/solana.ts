// Memos on Solana, or on a network that runs its software, such as X1.
import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { base58 } from "@scure/base";
import { z } from "zod";
import { errorMessage, LoricaError } from "../errors.js";
import { readWallet } from "../keys/index.js";
import { post, serviceError } from "./http.js";
import type { Anchor, AnchorCheck } from "./model.js";

const MEMO_PROGRAM = base58.decode("MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr");
const FINALITY_WAIT_MS = 120_000; // A blockhash lasts about a minute, and finality takes seconds more.
const POLL_MS = 1500;

const BASE58 = z.string().regex(/^[1-9A-HJ-NP-Za-km-z]{32,88}$/);
const REPLY = z.object({
  result: z.unknown().optional(),
  error: z.object({ message: z.string() }).nullish(),
});
const TRANSACTION = z.object({
  blockTime: z.int().min(0).max(1e11).nullish(),
  meta: z.object({ err: z.unknown() }).nullish(),
  transaction: z.tuple([z.string(), z.literal("base64")]),
});

export async function requestMemo(url: string, walletFile: string, text: string): Promise<Anchor> {
  const wallet = readWallet(walletFile);
  const network = await call(url, "getGenesisHash", [], BASE58);
  const latest = await call(
    url,
    "getLatestBlockhash",
    [],
    z.object({ value: z.object({ blockhash: BASE58 }) }),
  );
  const message = memoMessage(wallet.publicKey, base58.decode(latest.value.blockhash), text);
  const signature = wallet.sign(message);
  const wire = Buffer.concat([Buffer.of(1), signature, message]).toString("base64");
  await call(url, "sendTransaction", [wire, { encoding: "base64" }], BASE58);

  const transaction = base58.encode(signature);
  for (const deadline = Date.now() + FINALITY_WAIT_MS; Date.now() < deadline; await sleep(POLL_MS)) {
    // The fee is spent by now, so one lost answer is no reason to give up.
    const check = await readBack(url, transaction, text).catch(() => undefined);
    if (check?.status === "confirmed") return { type: "solana", network, transaction };
    if (check?.status === "invalid") throw serviceError(url, `transaction ${transaction}: ${check.reason}`);
  }
  throw new LoricaError(
    "ANCHOR_LOST",
    `transaction ${transaction} was sent, but was not final after two minutes`,
  );
}

/** Believes the node at `url`: it proves neither the block nor its time. */
export async function checkMemo(
  network: string,
  id: string,
  text: string,
  url?: string,
): Promise<AnchorCheck> {
  if (!BASE58.safeParse(network).success || !BASE58.safeParse(id).success)
    return { status: "invalid", reason: "it names no network and transaction" };
  if (!url) return { status: "unconfirmed", reason: "to read its memo back, name a node with --rpc URL" };
  if ((await call(url, "getGenesisHash", [], BASE58)) === network) return readBack(url, id, text);
  return { status: "unconfirmed", reason: `it is on the network ${network}, and that node serves another` };
}

export async function readBalance(
  url: string,
  walletFile: string,
): Promise<{ address: string; lamports: number }> {
  const address = base58.encode(readWallet(walletFile).publicKey);
  return {
    address,
    lamports: (await call(url, "getBalance", [address], z.object({ value: z.number() }))).value,
  };
}

async function readBack(url: string, id: string, text: string): Promise<AnchorCheck> {
  const settings = { encoding: "base64", commitment: "finalized", maxSupportedTransactionVersion: 0 };
  const found = await call(url, "getTransaction", [id, settings], TRANSACTION.nullable());
  if (!found?.blockTime || !found.meta)
    return {
      status: "unconfirmed",
      reason: "that node lacks its transaction; one that keeps history may not",
    };
  const wire = Buffer.from(found.transaction[0], "base64");
  const message = wire.subarray(65);
  const payer = message.subarray(4, 36);
  if (
    base58.encode(wire.subarray(1, 65)) !== id ||
    !message.equals(memoMessage(payer, message.subarray(68, 100), text))
  )
    return { status: "invalid", reason: "its transaction is not the memo of this checkpoint" };
  if (found.meta.err) return { status: "invalid", reason: "its transaction failed" };
  const by = `${new URL(url).host}, from transaction ${id}`;
  return { status: "confirmed", time: new Date(found.blockTime * 1000), by };
}

/** A legacy message with one memo. It is the only one that is ever written or accepted, so nothing parses. */
function memoMessage(payer: Uint8Array, blockhash: Uint8Array, text: string): Buffer {
  const memo = Buffer.from(`lorica-checkpoint-1 ${hash("sha256", text)}`);
  return Buffer.concat([
    Buffer.of(1, 0, 1), // One signer, and one account that is only read.
    Buffer.of(2),
    payer,
    MEMO_PROGRAM,
    blockhash,
    Buffer.of(1, 1, 0, memo.length), // One instruction, to account 1, with no accounts and this much data.
    memo,
  ]);
}

async function call<T>(url: string, method: string, params: unknown[], shape: z.ZodType<T>): Promise<T> {
  const answer = await post(
    url,
    "application/json",
    JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
  );
  try {
    const { result, error } = REPLY.parse(JSON.parse(String(answer)));
    if (error) throw new Error(error.message.slice(0, 300));
    return shape.parse(result);
  } catch (error) {
    const isForeign = error instanceof SyntaxError || error instanceof z.ZodError;
    throw serviceError(url, `${method}: ${isForeign ? "not a Solana node's answer" : errorMessage(error)}`);
  }
}
