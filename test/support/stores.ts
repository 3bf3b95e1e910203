import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AwsClient } from "aws4fetch";
import { expect, onTestFinished, vi } from "vitest";
import { PEERS } from "./peers.js";

const WAIT = { timeout: 90_000, interval: 200 };

export async function freePorts(count: number) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port as number);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

function createService(name: string, variables: (folder: string) => object, atEnd = onTestFinished) {
  const folder = mkdtempSync(join(tmpdir(), "lorica-store-"));
  const program = join(PEERS, "conda/bin", name);
  const options = { cwd: folder, env: { HOME: folder, ...variables(folder) } };
  let child: ReturnType<typeof spawn> | undefined;
  const stop = async () => child?.kill("SIGKILL") && once(child, "exit");
  atEnd(async () => {
    await stop();
    rmSync(folder, { recursive: true, force: true });
  });
  return {
    folder,
    stop,
    run: (args: string[], input?: Buffer) => execFileSync(program, args, { ...options, input }),
    start(args: string[]) {
      child = spawn(program, args, { ...options, stdio: "ignore" });
    },
  };
}

/** A real Kubo node that talks to no peer. */
export async function startKubo() {
  const [port] = await freePorts(1);
  const url = `http://127.0.0.1:${port}`;
  const kubo = createService("ipfs", (folder) => ({
    IPFS_PATH: join(folder, "repo"),
    IPFS_TELEMETRY: "off",
  }));
  kubo.run(["init", "--profile=test,autoconf-off", "-e"]);
  kubo.run(["config", "Addresses.API", `/ip4/127.0.0.1/tcp/${port}`]);
  async function start() {
    kubo.start(["daemon", "--offline"]);
    await vi.waitFor(() => fetch(`${url}/api/v0/version`, { method: "POST" }), WAIT);
  }
  await start();
  return { ...kubo, url, start };
}

/** A real SeaweedFS with a bucket called "vaults". */
export async function startSeaweed(atEnd?: typeof onTestFinished) {
  const env = { AWS_ACCESS_KEY_ID: "test-id", AWS_SECRET_ACCESS_KEY: "test-secret-value" };
  const ports = await freePorts(8);
  const weed = createService("weed", () => env, atEnd);
  const listeners = ["s3", "master", "volume", "filer"].flatMap((part, index) => [
    `-${part}.port=${ports[2 * index]}`,
    `-${part}.port.grpc=${ports[2 * index + 1]}`,
  ]);
  weed.start([
    "server",
    `-dir=${weed.folder}`,
    "-ip=127.0.0.1",
    "-ip.bind=127.0.0.1",
    "-master.telemetry=false",
    "-master.volumeSizeLimitMB=16",
    "-volume.max=32",
    "-s3",
    "-s3.port.iceberg=0",
    ...listeners,
  ]);
  const url = `http://127.0.0.1:${ports[0]}`;
  const client = new AwsClient({
    accessKeyId: env.AWS_ACCESS_KEY_ID,
    secretAccessKey: env.AWS_SECRET_ACCESS_KEY,
    service: "s3",
    retries: 0,
  });
  for (const path of ["vaults", "vaults/ready"])
    await vi.waitFor(
      async () => expect((await client.fetch(`${url}/${path}`, { method: "PUT" })).status).toBe(200),
      WAIT,
    );
  return { url, env };
}
