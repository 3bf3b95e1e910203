// Anchors checkpoints as memo transactions on Solana, or on a compatible network such as X1.
import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { base58 } from "@scure/base";
import { z } from "zod";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { readWallet } from "../keys/wallet.js";
import { post, serviceError } from "./http.js";
import type { Anchor, AnchorCheck } from "./model.js";
import type { Memo } from "./sent-memo.js";

const MEMO_PROGRAM = base58.decode("MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr");
// A blockhash is valid for about a minute, and finality takes some seconds more.
const FINALITY_WAIT_MS = 120_000;
const POLL_MS = 1500;
const NO_HISTORY = -32011;
/** The RPC error codes for a block that the node has pruned or never had, and for an unreachable archive. */
const HISTORY_GAPS = [-32001, -32004, -32007, -32009, -32019];

const BASE58 = z.string().regex(/^[1-9A-HJ-NP-Za-km-z]{32,88}$/);
const REPLY = z.object({
  result: z.unknown().optional(),
  error: z.object({ code: z.unknown().optional(), message: z.string() }).nullish(),
});
const TRANSACTION = z.object({
  blockTime: z.int().min(0).max(1e11).nullish(),
  meta: z.object({ err: z.unknown() }).nullish(),
  transaction: z.tuple([z.string(), z.literal("base64")]),
});

/** An RPC error that the node returned, as opposed to a network failure. */
class RpcError extends LoricaError {
  constructor(
    url: string,
    reason: string,
    readonly rpcCode: unknown,
  ) {
    const { code, message } = serviceError(url, reason);
    super(code, message);
  }
}

/** Builds and signs the memo for `text`. It does not submit it, so no fee is paid. */
export async function signMemo(url: string, walletFile: string, text: string): Promise<Memo> {
  const wallet = readWallet(walletFile);
  const network = await call(url, "getGenesisHash", [], BASE58);
  const latest = await call(
    url,
    "getLatestBlockhash",
    [],
    z.object({ value: z.object({ blockhash: BASE58, lastValidBlockHeight: z.int() }) }),
  );
  const message = memoMessage(wallet.publicKey, base58.decode(latest.value.blockhash), text);
  const signature = wallet.sign(message);
  const wire = Buffer.concat([Buffer.of(1), signature, message]).toString("base64");
  const transaction = base58.encode(signature);
  // A node without history could never confirm the memo, so every attempt would waste a fee.
  if ((await findTransaction(url, transaction)) === NO_HISTORY)
    throw serviceError(url, "it keeps no transaction history, so no memo was sent; name a node that does");
  return { network, transaction, wire, lastValidBlockHeight: latest.value.lastValidBlockHeight };
}

/**
 * Submits a memo, and resolves once it is final. Calls `onRefused` if the node rejects it, in which case no
 * fee was paid.
 */
export async function sendMemo(
  url: string,
  memo: Memo,
  text: string,
  onRefused: () => void,
): Promise<Anchor> {
  await submit(url, memo).catch((error) => {
    if (error instanceof RpcError) onRefused();
    throw error;
  });
  return awaitMemo(url, memo, text);
}

/**
 * Completes a memo that may already have been sent. Resolves to undefined only if it can never become an
 * anchor on this node's network.
 */
export async function finishMemo(url: string, memo: Memo, text: string): Promise<Anchor | undefined> {
  const { network, transaction } = memo;
  if ((await call(url, "getGenesisHash", [], BASE58)) !== network) return undefined;
  // Read the height first. If the memo had expired by then, the lookup that follows is conclusive.
  const height = await call(url, "getBlockHeight", [{ commitment: "finalized" }], z.int());
  const { status } = await readBack(url, transaction, text);
  if (status === "confirmed") return { type: "solana", network, transaction };
  if (status === "invalid" || height > memo.lastValidBlockHeight) return undefined;
  await submit(url, memo).catch((error) => {
    // A node rejects a transaction that it has already executed.
    if (!(error instanceof RpcError)) throw error;
  });
  return awaitMemo(url, memo, text);
}

function submit(url: string, { wire }: Memo): Promise<string> {
  return call(url, "sendTransaction", [wire, { encoding: "base64" }], BASE58);
}

async function awaitMemo(url: string, { network, transaction }: Memo, text: string): Promise<Anchor> {
  for (const deadline = Date.now() + FINALITY_WAIT_MS; Date.now() < deadline; await sleep(POLL_MS)) {
    // The fee has been paid by now, so keep polling even if a request fails.
    const check = await readBack(url, transaction, text).catch(() => undefined);
    if (check?.status === "confirmed") return { type: "solana", network, transaction };
    if (check?.status === "invalid") throw serviceError(url, `transaction ${transaction}: ${check.reason}`);
  }
  throw new LoricaError(
    "ANCHOR_LOST",
    `transaction ${transaction} was sent, but was not final after two minutes`,
  );
}

/**
 * Verifies a memo by reading it from the node at `url`. That node is trusted: neither the block nor its time
 * is proven.
 */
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

/**
 * Resolves to null if the node does not have this transaction, and to `NO_HISTORY` if it keeps no history at
 * all.
 */
async function findTransaction(
  url: string,
  id: string,
): Promise<z.infer<typeof TRANSACTION> | null | typeof NO_HISTORY> {
  const settings = { encoding: "base64", commitment: "finalized", maxSupportedTransactionVersion: 0 };
  try {
    return await call(url, "getTransaction", [id, settings], TRANSACTION.nullable());
  } catch (error) {
    const code = error instanceof RpcError ? error.rpcCode : undefined;
    if (code === NO_HISTORY) return NO_HISTORY;
    if (HISTORY_GAPS.some((gap) => gap === code)) return null;
    throw error;
  }
}

async function readBack(url: string, id: string, text: string): Promise<AnchorCheck> {
  const found = await findTransaction(url, id);
  if (found === NO_HISTORY)
    return { status: "unconfirmed", reason: "that node keeps no transaction history; name one that does" };
  if (!found?.blockTime || !found.meta)
    return {
      status: "unconfirmed",
      reason: "that node does not have its transaction; try a node that keeps history",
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

/**
 * Builds a legacy Solana message with one memo. Only this exact layout is written or accepted, so verifying
 * compares bytes and needs no parser.
 */
function memoMessage(payer: Uint8Array, blockhash: Uint8Array, text: string): Buffer {
  const memo = Buffer.from(`lorica-checkpoint-1 ${hash("sha256", text)}`);
  return Buffer.concat([
    Buffer.of(1, 0, 1), // The header: one signer, and one read-only account.
    Buffer.of(2),
    payer,
    MEMO_PROGRAM,
    blockhash,
    // One instruction: program at account 1, no accounts, then the data length.
    Buffer.of(1, 1, 0, memo.length),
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
    if (error) throw new RpcError(url, `${method}: ${error.message.slice(0, 300)}`, error.code);
    return shape.parse(result);
  } catch (error) {
    if (error instanceof RpcError) throw error;
    const isMalformed = error instanceof SyntaxError || error instanceof z.ZodError;
    throw serviceError(url, `${method}: ${isMalformed ? "not a Solana node's answer" : errorMessage(error)}`);
  }
}
