// Memos on Solana, or on a network that runs its software, such as X1.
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
const FINALITY_WAIT_MS = 120_000; // A blockhash lasts about a minute, and finality takes seconds more.
const POLL_MS = 1500;
const NO_HISTORY = -32011;
/** A node's codes for a block that it has dropped or never had, and for an archive that it cannot reach. */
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

/** An error that the node itself reported. */
class NodeRefusal extends LoricaError {
  constructor(
    url: string,
    reason: string,
    readonly rpcCode: unknown,
  ) {
    const { code, message } = serviceError(url, reason);
    super(code, message);
  }
}

/** Sends nothing, and so costs nothing. */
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
  // Such a node could never show the memo, so each try would spend a fee for nothing.
  if ((await findTransaction(url, transaction)) === NO_HISTORY)
    throw serviceError(url, "it keeps no transaction history, so no memo was sent; name a node that does");
  return { network, transaction, wire, lastValidBlockHeight: latest.value.lastValidBlockHeight };
}

/** Resolves once the memo is final. `onRefused` hears that the node turned it down, so that no fee was spent. */
export async function sendMemo(
  url: string,
  memo: Memo,
  text: string,
  onRefused: () => void,
): Promise<Anchor> {
  await submit(url, memo).catch((error) => {
    if (error instanceof NodeRefusal) onRefused();
    throw error;
  });
  return awaitMemo(url, memo, text);
}

/** For a memo that may have been sent. Undefined only if it can never become an anchor on this node's network. */
export async function finishMemo(url: string, memo: Memo, text: string): Promise<Anchor | undefined> {
  const { network, transaction } = memo;
  if ((await call(url, "getGenesisHash", [], BASE58)) !== network) return undefined;
  // The height first: if it is past the memo's last block, the answer that follows is final.
  const height = await call(url, "getBlockHeight", [{ commitment: "finalized" }], z.int());
  const { status } = await readBack(url, transaction, text);
  if (status === "confirmed") return { type: "solana", network, transaction };
  if (status === "invalid" || height > memo.lastValidBlockHeight) return undefined;
  await submit(url, memo).catch((error) => {
    if (!(error instanceof NodeRefusal)) throw error; // A node refuses a transaction that it has already run.
  });
  return awaitMemo(url, memo, text);
}

function submit(url: string, { wire }: Memo): Promise<string> {
  return call(url, "sendTransaction", [wire, { encoding: "base64" }], BASE58);
}

async function awaitMemo(url: string, { network, transaction }: Memo, text: string): Promise<Anchor> {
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

/** Null if the node lacks this transaction, and `NO_HISTORY` if it keeps none at all. */
async function findTransaction(
  url: string,
  id: string,
): Promise<z.infer<typeof TRANSACTION> | null | typeof NO_HISTORY> {
  const settings = { encoding: "base64", commitment: "finalized", maxSupportedTransactionVersion: 0 };
  try {
    return await call(url, "getTransaction", [id, settings], TRANSACTION.nullable());
  } catch (error) {
    const code = error instanceof NodeRefusal ? error.rpcCode : undefined;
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
    if (error) throw new NodeRefusal(url, `${method}: ${error.message.slice(0, 300)}`, error.code);
    return shape.parse(result);
  } catch (error) {
    if (error instanceof NodeRefusal) throw error;
    const isForeign = error instanceof SyntaxError || error instanceof z.ZodError;
    throw serviceError(url, `${method}: ${isForeign ? "not a Solana node's answer" : errorMessage(error)}`);
  }
}
