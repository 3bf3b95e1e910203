// Clients for remote block stores: IPFS (Kubo) and S3. Neither is trusted, so `fetchBlock` checks each block
// against its CID.
import { createHmac, hash, randomBytes } from "node:crypto";
import { AwsV4Signer } from "aws4fetch";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { readAtMost } from "../../base/streams.js";
import { moveCredentialsToHeader } from "../../base/urls.js";
import { computeCid } from "../block.js";
import { deriveKey } from "../cipher.js";
import type { ReplicaSettings } from "./outbox.js";

const WAIT_MS = 30_000;
const ANSWER_BYTES_MAX = 2 << 20;

/** Anything that blocks can be read from: a replica or a CAR file. */
export interface BlockSource {
  readonly name: string;
  /**
   * Resolves to undefined if the block is absent. With `isUnlikely`, an IPFS node does not search the network
   * for it.
   */
  get(cid: string, isUnlikely?: boolean): Promise<Buffer | undefined>;
}

export interface Replica extends BlockSource {
  put(cid: string, block: Buffer): Promise<void>;
  /** Throws if the replica accepts blocks but a restore could not read from it. */
  requireRestorable?(): Promise<void>;
}

export function openReplica(settings: ReplicaSettings): Replica {
  return settings.type === "ipfs" ? new Kubo(settings.url) : new Bucket(settings.url, settings.region);
}

/** Names a replica without revealing credentials, which a URL may contain even in its path. */
export function replicaName({ type, url }: ReplicaSettings): string {
  const { host, pathname } = new URL(url);
  if (type === "s3") return `s3 ${host}${pathname}`;
  return `ipfs ${host}${pathname === "/" ? "" : `/${hash("sha256", pathname).slice(0, 8)}`}`;
}

/**
 * Returns the first copy that matches the CID, or undefined if no source has the block. If a source failed
 * and no other has it, this throws, because the failed source might have had it.
 */
export async function fetchBlock(
  sources: readonly BlockSource[],
  cid: string,
  isUnlikely = false,
): Promise<Buffer | undefined> {
  const failures: string[] = [];
  for (const source of sources) {
    try {
      const block = await source.get(cid, isUnlikely);
      if (block && computeCid(block) === cid) return block;
      if (block) throw new Error("its copy does not match the CID");
    } catch (error) {
      failures.push(`${source.name}: ${errorMessage(error)}`);
    }
  }
  if (failures.length > 0)
    throw new LoricaError("REPLICA_FAILED", `cannot fetch ${cid}: ${failures.join("; ")}`);
  return undefined;
}

/**
 * Builds the block that marks `cid` as forgotten. Creating or finding it takes the salt, which only the vault
 * and its backup have.
 */
export function makeTombstone(salt: string, cid: string): Buffer {
  const mark = createHmac("sha256", deriveKey(salt, "tombstones")).update(cid).digest("hex");
  return Buffer.from(`${JSON.stringify({ format: "lorica-erasure", version: 1, mark })}\n`);
}

export class Kubo implements Replica {
  readonly name: string;

  constructor(private readonly url: string) {
    this.name = replicaName({ type: "ipfs", url });
  }

  get(cid: string, isUnlikely = false): Promise<Buffer | undefined> {
    return this.call(`block/get?arg=${cid}&offline=${isUnlikely}`);
  }

  async put(cid: string, block: Buffer): Promise<void> {
    const form = new FormData();
    form.set("file", new Blob([block as Buffer<ArrayBuffer>]));
    const answer = await this.call("block/put?cid-codec=raw&mhtype=sha2-256&pin=true", form);
    if (!answer?.includes(`"${cid}"`)) throw new Error("it gave the block another CID");
  }

  /** Calls Kubo's RPC API. Resolves to undefined for "not found", which Kubo reports with status 500. */
  async call(
    command: string,
    body: FormData | null = null,
    bytesMax = ANSWER_BYTES_MAX,
  ): Promise<Buffer | undefined> {
    const { url, headers } = moveCredentialsToHeader(this.url);
    const { status, bytes } = await httpRequest(
      `${url.origin}${url.pathname.replace(/(?:\/api\/v0)?\/?$/, "")}/api/v0/${command}`,
      { method: "POST", headers, body },
      bytesMax,
    );
    if (status === 200) return bytes;
    if (status === 500 && /not found|could not find/.test(bytes.toString())) return undefined;
    throw new Error(`it answered with HTTP ${status}`);
  }
}

class Bucket implements Replica {
  readonly name: string;

  constructor(
    private readonly url: string,
    private readonly region: string,
  ) {
    this.name = replicaName({ type: "s3", url, region });
  }

  get(cid: string): Promise<Buffer | undefined> {
    return this.#call("GET", cid, null);
  }

  async put(cid: string, block: Buffer): Promise<void> {
    await this.#call("PUT", cid, block);
  }

  /**
   * Checks that a missing object is reported as missing and not as forbidden. A restore needs that to look up
   * tombstones.
   */
  async requireRestorable(): Promise<void> {
    await this.get(computeCid(randomBytes(32)));
  }

  async #call(method: string, cid: string, body: Buffer | null): Promise<Buffer | undefined> {
    const {
      AWS_ACCESS_KEY_ID: accessKeyId,
      AWS_SECRET_ACCESS_KEY: secretAccessKey,
      AWS_SESSION_TOKEN: sessionToken,
    } = process.env;
    if (!accessKeyId || !secretAccessKey)
      throw new Error("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are not set");
    const request = {
      method,
      url: `${this.url}/${cid}`,
      service: "s3",
      region: this.region,
      accessKeyId,
      secretAccessKey,
      sessionToken,
    };
    const { url, headers } = await new AwsV4Signer(request).sign();
    const {
      status,
      bytes,
      headers: responseHeaders,
    } = await httpRequest(url, {
      method,
      headers,
      body: body as Buffer<ArrayBuffer> | null,
    });
    if (status === 200) return bytes;
    const code = /<Code>(\w{1,64})</.exec(bytes.toString())?.[1];
    if (method === "GET" && code === "NoSuchKey") return undefined;
    const answer = `it answered with HTTP ${status}${code ? ` ${code}` : ""}`;
    const region =
      responseHeaders.get("x-amz-bucket-region") ?? /<Region>([^<]*)</.exec(bytes.toString())?.[1];
    if (region && region !== this.region && /^[\w-]{1,64}$/.test(region))
      throw new Error(
        `${answer}: the bucket is in ${region}, not ${this.region}; set it up again with AWS_REGION=${region}`,
      );
    if (status === 301 || code === "IllegalLocationConstraintException")
      throw new Error(
        `${answer}: the bucket is not at this endpoint for ${this.region}; check AWS_REGION and the endpoint`,
      );
    // Never treat "access denied" as "absent": it could hide a tombstone, and so restore a forgotten memory.
    if (method === "GET" && code === "AccessDenied")
      throw new Error(
        `${answer}: a restore needs s3:GetObject, and s3:ListBucket to tell a missing block from a forbidden one`,
      );
    throw new Error(answer);
  }
}

async function httpRequest(
  url: string | URL,
  init: RequestInit,
  bytesMax = ANSWER_BYTES_MAX,
): Promise<{ status: number; headers: Headers; bytes: Buffer }> {
  try {
    const { status, headers, body } = await fetch(url, {
      ...init,
      redirect: "manual", // Redirects are not followed, but the response may name the correct region.
      signal: AbortSignal.timeout(WAIT_MS),
    });
    return { status, headers, bytes: await readAtMost(body ?? [], bytesMax) };
  } catch (error) {
    throw new Error(errorMessage((error as Error).cause ?? error));
  }
}
