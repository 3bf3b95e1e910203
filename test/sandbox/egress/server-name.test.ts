import { Duplex, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { connect } from "node:tls";
import fc from "fast-check";
import { expect, test } from "vitest";
import { isPublic } from "../../../src/sandbox/egress/addresses.js";
import { parseConnectionStart, ServerNameCheck } from "../../../src/sandbox/egress/server-name.js";

function realHello(servername?: string) {
  return new Promise<Buffer>((resolve) => {
    const socket = new Duplex({ read() {}, write: (chunk) => resolve(chunk) });
    connect({ socket, servername });
  });
}

function cut(bytes: Buffer, size: number) {
  return Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
    bytes.subarray(index * size, (index + 1) * size),
  );
}

function inRecordsOf(size: number, hello: Buffer) {
  return Buffer.concat(
    cut(hello.subarray(5), size).flatMap((part) => [
      Buffer.of(22, 3, 1, part.length >> 8, part.length),
      part,
    ]),
  );
}

async function passes(chunks: Buffer[]) {
  const check = Readable.from(chunks).pipe(new ServerNameCheck("allowed.test", () => {}));
  return buffer(check).then(
    (bytes) => bytes.equals(Buffer.concat(chunks)),
    () => false,
  );
}

test("however a hello is cut into records and packets, its name decides", async () => {
  const [allowed, other] = [await realHello("Allowed.test"), await realHello("other.test")];
  await fc.assert(
    fc.asyncProperty(
      fc.integer({ min: 1, max: 600 }),
      fc.integer({ min: 64, max: 600 }),
      async (record, packet) => {
        expect(await passes(cut(inRecordsOf(record, allowed), packet))).toBe(true);
        expect(await passes(cut(inRecordsOf(record, other), packet))).toBe(false);
      },
    ),
    { seed: 1, numRuns: 50 },
  );
});

test("a hello with no name, and other protocols, pass; a hello behind an alert does not", async () => {
  expect(await passes([await realHello()])).toBe(true);
  expect(await passes([Buffer.from("SSH-2.0-client\r\n")])).toBe(true);
  expect(await passes([Buffer.of(21), Buffer.of(3, 1, 0, 2, 1, 90), await realHello("other.test")])).toBe(
    false,
  );
});

test("no damage to a hello makes the reader throw", async () => {
  const hello = await realHello("allowed.test");
  fc.assert(
    fc.property(
      fc.array(fc.tuple(fc.nat(hello.length - 1), fc.nat(255))),
      fc.nat(hello.length),
      (edits, lost) => {
        const damaged = Buffer.from(hello);
        for (const [at, byte] of edits) damaged[at] = byte;
        expect(["incomplete", "not-tls", "malformed", "hello"]).toContain(
          parseConnectionStart(damaged.subarray(0, hello.length - (lost % 3 ? 0 : lost))).kind,
        );
      },
    ),
    { seed: 2, numRuns: 2000 },
  );
});

test("only public addresses are public, in every spelling", () => {
  const inner = [
    "127.0.0.9",
    "0.0.0.0",
    "10.0.0.1",
    "172.31.0.1",
    "192.168.0.1",
    "169.254.7.7",
    "100.64.0.1",
    "224.0.0.1",
  ];
  const innerV6 = ["::1", "::", "fd00::1", "fe80::1%lo", "::ffff:a00:1", "64:ff9b::a00:1", "2002:a00:1::"];
  expect([...inner, ...innerV6].filter(isPublic)).toEqual([]);
  const outer = ["203.0.113.1", "172.32.0.1", "2001:db8::1", "64:ff9b::cb00:7101"];
  expect(outer.filter(isPublic)).toEqual(outer);
});
