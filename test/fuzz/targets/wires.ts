import assert from "node:assert/strict";
import { ECDH, generateKeyPairSync, hash, sign } from "node:crypto";
import { createServer } from "node:http";
import { PassThrough, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { deflateRawSync } from "node:zlib";
import { base58 } from "@scure/base";
import { interpret } from "../../../src/agents/hosts/hooks/interpret.js";
import { parseOverseerResult } from "../../../src/fleet/member/client.js";
import { signLeases, verifyLease } from "../../../src/fleet/member/lease.js";
import { encodeJoinToken, parseJoinToken } from "../../../src/fleet/member/token.js";
import { checkMemo } from "../../../src/ledger/anchors/solana.js";
import { generateKey, SigningKey } from "../../../src/ledger/keys/signing-key.js";
import { quoteFlaw } from "../../../src/ledger/tpm/quote.js";
import { memberId, parseMemberId } from "../../../src/policy/orders/names.js";
import { parseNumberField } from "../../../src/sandbox/boundary/system-files.js";
import { StreamReplacer } from "../../../src/sandbox/egress/routes/replacer.js";
import { decodeUnambiguousPath } from "../../../src/sandbox/egress/routes/route.js";
import { parseConnectionStart } from "../../../src/sandbox/egress/server-name.js";
import { parseObservation } from "../../../src/sandbox/launcher/observation.js";
import { decodeFrames, encodeFrame } from "../../../src/sandbox/launcher/wire.js";
import { readFrames, writeFrame } from "../../../src/schema/processor/frames.js";
import { decodeResponse } from "../../../src/ui/otel/protobuf.js";
import { parseUplinkMessage } from "../../../src/warden/endpoints/messages.js";
import { listen } from "../../support/confined.js";
import { inPieces, isPlainError, ofJson, type Targets } from "../campaign.js";

const json = JSON.stringify;
const TOKEN = { urls: ["https://overseer.test"], certificate: "c", key: "k", bundle: "b" };
const HOOK = { hook_event_name: "PreToolUse", session_id: "s", cwd: "/w", tool_use_id: "t" };

/** A length of `width` bytes, and then the content. All in hex. */
function vector(width: number, hex: string): string {
  return (hex.length / 2).toString(16).padStart(2 * width, "0") + hex;
}

function clientHello(): Buffer {
  const names = `0000${vector(2, vector(2, `00${vector(2, Buffer.from("allowed.test").toString("hex"))}`))}`;
  const hello = `0303${"00".repeat(32)}${vector(1, "aa")}${vector(2, "1301")}${vector(1, "00")}${vector(2, `${names}002b${vector(2, "020304")}`)}`;
  return Buffer.from(`160301${vector(2, `01${vector(3, hello)}`)}`, "hex");
}

/** The check digits catch slips, and anyone can compute them. */
function tokenAround(bytes: Buffer): string {
  const body = bytes.toString("base64url");
  return `lorica1_${body}${hash("sha256", body).slice(0, 8)}`;
}

function roundTripToken(text: string): void {
  const token = parseJoinToken(text);
  assert.ok(
    [...token.urls, token.certificate, token.key, token.bundle].every((part) => typeof part === "string"),
  );
  assert.deepEqual(parseJoinToken(encodeJoinToken(token)), token);
}

function quoting() {
  const sha256 = (hex: string) => hash("sha256", Buffer.from(hex, "hex"));
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const point = publicKey.export({ type: "spki", format: "der" }).subarray(-65);
  const key = String(ECDH.convertKey(point, "prime256v1", undefined, "hex", "compressed"));
  const expected = { key, code: "11".repeat(32), constitution: "22".repeat(32) };
  const [boot, challenge] = ["33".repeat(256), "44".repeat(32)];
  const measured = sha256(sha256("00".repeat(32) + expected.code) + expected.constitution);
  const pcrs = `00000001000b03ff0080${vector(2, sha256(boot + measured))}`;
  return {
    attest: Buffer.from(
      `ff5443478018${vector(2, "55")}${vector(2, challenge)}${"00".repeat(25)}${pcrs}`,
      "hex",
    ),
    quoteOf: (attest: Buffer) => ({
      version: "1",
      ...expected,
      attest: attest.toString("hex"),
      signature: sign("sha256", attest, privateKey).toString("hex"),
      boot_pcrs: boot,
    }),
    holds: (quote: unknown) => !quoteFlaw(quote, expected, Buffer.from(challenge, "hex")),
  };
}

export const WIRES: Targets = {
  "a TLS hello": () => ({
    samples: [clientHello()],
    parse: (_, bytes) => parseConnectionStart(bytes).kind === "hello",
  }),
  "a request's path": () => ({
    samples: ["/v1/chat/completions?a=b", "/org/r%C3%A9po.git/info/refs"],
    parse(text) {
      const path = decodeUnambiguousPath(text);
      return path !== undefined && assert.ok(!path.split("/").includes(".."));
    },
  }),
  "a key in an answer": () => ({
    samples: ["a sk-sk-real key, sk-sk-sk-real and sk-s"],
    async parse(_, bytes) {
      const replaced = await buffer(
        Readable.from(inPieces(bytes)).pipe(new StreamReplacer([["sk-sk-real", "[key]"]])),
      );
      assert.equal(replaced.toString("latin1"), bytes.toString("latin1").replaceAll("sk-sk-real", "[key]"));
    },
  }),
  "the launcher's events": () => ({
    samples: [
      Buffer.concat(
        [["exec", "2", "0", "/bin/é", "1", "a", ""], ["move", "2", "1", "/a", "/b"], ["restrained"]].map(
          encodeFrame,
        ),
      ),
    ],
    async parse(_, bytes) {
      for await (const frame of decodeFrames(Readable.from(inPieces(bytes)))) {
        parseObservation(frame);
        assert.deepEqual((await decodeFrames(Readable.from([encodeFrame(frame)])).next()).value, frame);
      }
    },
  }),
  "a process's status": () => ({
    samples: ["Name:\ta\rPPid: 9\nState:\tS\nPPid:\t1\n"],
    parse: (text) => parseNumberField(text, "PPid") > 0,
  }),
  "an uplink message": () => ({
    samples: [
      {
        type: "proposal",
        id: 1,
        tool: "shell",
        arguments: { a: [1] },
        effects: { commands: ["ls", ["a"]], paths: ["/a"] },
      },
      {
        type: "result",
        id: 2,
        call: "a1b2c3d4-e5f6-4890-abcd-ef1234567890",
        ok: true,
        usage: { input: 1, output: 2 },
      },
      { type: "forget", id: 3, memories: [`b${"a".repeat(58)}`] },
    ].map((message) => json(message)),
    parse: (text) => parseUplinkMessage(text).type !== "malformed",
  }),
  "a hook's input": () => ({
    samples: [
      { ...HOOK, tool_name: "apply_patch", tool_input: "*** Add File: a\n+b\n*** Move to: c\n" },
      {
        ...HOOK,
        tool_name: "Bash",
        tool_input: { command: ["ls"] },
        mcp_server: { name: "a", source: "user" },
      },
      { ...HOOK, tool_name: "WebFetch", tool_input: { url: "https://a.test/" } },
    ].map((event) => json(event)),
    async parse(_, bytes) {
      // The backend is requested once the input has been parsed. Rejecting here stops the call.
      const { code, stderr } = await interpret("codex", bytes, () =>
        Promise.reject(new Error("read to the end")),
      );
      assert.ok(code === 2 || !bytes.includes('"hook_event_name":"PreToolUse"'));
      assert.doesNotMatch(stderr, /call stack|Cannot (?:read|convert)|is not a function|not iterable/);
      return stderr.includes("read to the end");
    },
  }),
  "a request for logits": () => {
    const output = new PassThrough();
    writeFrame(output, { call: "mask" }, Buffer.alloc(8));
    writeFrame(output, {});
    return {
      samples: [output.read()],
      async parse(_, bytes) {
        for await (const { body } of readFrames(Readable.from(inPieces(bytes))))
          assert.equal(body.byteOffset % 4, 0);
      },
    };
  },
  "a collector's answer": () => ({
    samples: [Buffer.from(`0a${vector(1, `080312${vector(1, "6e6f")}1d00000000`)}`, "hex")],
    // The library's errors, which the collector's client takes for an answer with no details.
    declares: (error) =>
      isPlainError(error) || (error instanceof RangeError && error.message === "premature EOF"),
    parse(_, bytes) {
      assert.ok(Number.isFinite(decodeResponse(bytes).count));
    },
  }),
  "a TPM's attestation": () => {
    const { attest, quoteOf, holds } = quoting();
    return {
      samples: [attest],
      parse: (_, bytes) =>
        holds(quoteOf(bytes)) && assert.deepEqual(bytes.subarray(-44), attest.subarray(-44)),
    };
  },
  "a TPM's quote": () => {
    const { attest, quoteOf, holds } = quoting();
    return { samples: [json(quoteOf(attest))], parse: ofJson(holds) };
  },
  "a Solana node's answer": async () => {
    const [network, signature, text] = ["5".repeat(44), Buffer.alloc(64, 9), "a checkpoint"];
    const memo = Buffer.from(`lorica-checkpoint-1 ${hash("sha256", text)}`);
    const program = base58.decode("MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr");
    const keys = [Buffer.alloc(32, 1), program, Buffer.alloc(32, 2)];
    const wire = Buffer.concat([
      Buffer.of(1),
      signature,
      Buffer.of(1, 0, 1, 2),
      ...keys,
      Buffer.of(1, 1, 0, memo.length),
      memo,
    ]);
    let answer: Buffer;
    const node = createServer(async (request, response) =>
      response.end((await buffer(request)).includes("getGenesisHash") ? json({ result: network }) : answer),
    );
    const url = `http://127.0.0.1:${await listen(node)}`;
    return {
      samples: [
        json({
          result: { blockTime: 1e9, meta: { err: null }, transaction: [wire.toString("base64"), "base64"] },
        }),
      ],
      runs: 100,
      async parse(_, bytes) {
        answer = bytes;
        return (await checkMemo(network, base58.encode(signature), text, url)).status === "confirmed";
      },
    };
  },
  "a join token": () => ({ samples: [encodeJoinToken(TOKEN)], parse: roundTripToken }),
  "a join token's packing": () => ({
    samples: [deflateRawSync(json(TOKEN))],
    parse: (_, bytes) => roundTripToken(tokenAround(bytes)),
  }),
  "a join token's content": () => ({
    samples: [json(TOKEN)],
    parse: (_, bytes) => roundTripToken(tokenAround(deflateRawSync(bytes))),
  }),
  "a SPIFFE ID": () => ({
    samples: ["spiffe://fleet.test/lorica/main/joining/warden/box-1"],
    parse(text) {
      const member = parseMemberId(text);
      return member !== undefined && assert.equal(memberId(member), text);
    },
  }),
  "an overseer's answer": () => ({
    samples: [json({ code: "CHAIN_MOVED", message: "m", hint: "h" })],
    parse: (text) => parseOverseerResult({ status: text.length % 2 === 0 ? 409 : 200, text }),
  }),
  "a lease": () => {
    const stored = generateKey(0);
    const wanted = { holder: "h", nonce: "n" };
    const lease = { version: 1, ...wanted, lasts_ms: 1, serial: 0, orders: [] } as const;
    const [signed] = signLeases([lease, lease], new SigningKey(stored, stored.secret as never));
    return {
      samples: [json(signed)],
      runs: 200,
      parse: ofJson((given) => assert.deepEqual(verifyLease(given, stored, wanted), lease)),
    };
  },
};
