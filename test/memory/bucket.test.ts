import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { parseBucketUrl } from "../../src/memory/backup/bucket-url.js";
import { readQueues } from "../../src/memory/backup/outbox.js";
import { addReplicas } from "../../src/memory/backup/replication.js";
import { MemoryStore } from "../../src/memory/store.js";
import { createMemoryWorld } from "../support/memory.js";

type Answer = [status: number, body: string | Buffer, headers?: Record<string, string>];

const refusal = (code: string, more = ""): string => `<Error><Code>${code}</Code>${more}</Error>`;

/** A stand-in that gives the answers which Amazon documents for S3. */
async function setUp() {
  const bucket = {
    objects: new Map<string, Buffer>(),
    mayList: false,
    always: undefined as Answer | undefined,
  };
  function answer(method: string, key: string, body: Buffer): Answer {
    if (bucket.always) return bucket.always;
    if (method === "PUT") bucket.objects.set(key, body);
    const found = bucket.objects.get(key);
    if (found) return [200, method === "GET" ? found : ""];
    return bucket.mayList ? [404, refusal("NoSuchKey")] : [403, refusal("AccessDenied")];
  }
  const server = createServer(async (request, response) => {
    const [status, body, headers] = answer(request.method ?? "", request.url ?? "", await buffer(request));
    response.writeHead(status, headers).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const world = createMemoryWorld();
  Object.assign(world.env, {
    AWS_ACCESS_KEY_ID: "id",
    AWS_SECRET_ACCESS_KEY: "secret",
    AWS_REGION: "us-east-1",
    LORICA_BACKUP_PASSPHRASE: "a long phrase",
  });
  await world.json("add", "tea");
  await world.must(["backup", "keys"]);
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { world, bucket, flags: ["--s3", "s3://vaults/a", "--endpoint", endpoint] };
}

test("without s3:ListBucket the blocks are sent, but the replica is not called current", async () => {
  const { world, bucket, flags } = await setUp();
  const named = { code: 1, stdout: expect.stringMatching(/vaults\/a: not usable .*s3:ListBucket/) };
  expect(await world.memory(["replicate", ...flags])).toMatchObject(named);
  expect(bucket.objects.size).toBe(1);
  expect(await world.memory(["sync"])).toMatchObject(named);
  expect(await world.must(["status"])).toContain("s3:ListBucket");
  bucket.mayList = true;
  expect(await world.must(["sync"])).toContain("vaults/a: current");

  rmSync(world.home, { recursive: true });
  bucket.mayList = false;
  expect((await world.memory(["restore", "--backup", "keys", ...flags])).stderr).toContain("s3:ListBucket");
  bucket.mayList = true;
  expect(await world.json("restore", "--backup", "keys", ...flags)).toMatchObject({ restored: 1 });
});

test("a bucket in another region is named with its region", async () => {
  const { world, bucket, flags } = await setUp();
  rmSync(world.home, { recursive: true });
  for (const [always, words] of [
    [[301, refusal("PermanentRedirect"), { "x-amz-bucket-region": "eu-west-2" }], "AWS_REGION=eu-west-2"],
    [[400, refusal("AuthorizationHeaderMalformed", "<Region>eu-north-1</Region>")], "AWS_REGION=eu-north-1"],
    [[301, refusal("PermanentRedirect")], "check AWS_REGION"],
    [[307, refusal("TemporaryRedirect"), { location: "/elsewhere" }], "HTTP 307 TemporaryRedirect"],
  ] as [Answer, string][]) {
    bucket.always = always;
    expect((await world.memory(["restore", "--backup", "keys", ...flags])).stderr).toContain(words);
  }
});

test("naming the right region replaces the replica that failed, and no other", async () => {
  const world = createMemoryWorld();
  await world.json("add", "tea");
  // The store alone sends nothing.
  const store = new MemoryStore(world.folder);
  onTestFinished(() => store.close());
  const at = (region: string, prefix: string) =>
    parseBucketUrl(`s3://vaults/${prefix}`, `https://s3.${region}.amazonaws.com`);
  await addReplicas(store, [at("us-east-1", "a"), at("us-east-1", "b")], undefined);
  await store.database.write((sql) => sql.run("UPDATE targets SET error = 'HTTP 301'"));
  await addReplicas(store, [at("eu-west-2", "a")], undefined);
  expect((await readQueues(store)).map(({ target }) => target)).toEqual([
    "s3 s3.us-east-1.amazonaws.com/vaults/b",
    "s3 s3.eu-west-2.amazonaws.com/vaults/a",
  ]);
});
