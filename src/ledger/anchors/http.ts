import { setTimeout as sleep } from "node:timers/promises";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { readAtMost } from "../../base/streams.js";
import { retryAfterMs } from "../../base/uploader.js";
import { moveCredentialsToHeader } from "../../base/urls.js";

const TIMEOUT_MS = 20_000;
const RESPONSE_BYTES_MAX = 1 << 20;
const FIRST_PAUSE_MS = 500;
const PACE_MS = 300; // Solana's public nodes allow 40 calls of one method in ten seconds.

/** The URLs that have returned HTTP 429. Every later request to one of them first waits for `PACE_MS`. */
const paced = new Set<string>();

/** The error names only the host, because the rest of a URL often contains an API key. */
export function serviceError(url: string, reason: string): LoricaError {
  return new LoricaError("ANCHOR_SERVICE", `${new URL(url).host}: ${reason}`);
}

export function requireHttpUrl(url: string, flag: string): string {
  if (URL.canParse(url) && /^https?:$/.test(new URL(url).protocol)) return url;
  throw new LoricaError("USAGE", `${flag} must be an http:// or https:// URL`);
}

/**
 * Sends a POST request. After HTTP 429 it retries with exponential back-off, honouring `Retry-After`. All
 * attempts share one time limit.
 */
export async function post(url: string, contentType: string, body: string | ArrayBuffer): Promise<Buffer> {
  try {
    const { url: target, headers: login } = moveCredentialsToHeader(url);
    const headers = { ...login, "content-type": contentType };
    const [signal, deadline] = [AbortSignal.timeout(TIMEOUT_MS), performance.now() + TIMEOUT_MS];
    if (paced.has(url)) await sleep(PACE_MS);
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs *= 2) {
      const response = await fetch(target, { method: "POST", headers, body, signal, redirect: "error" });
      if (response.ok) return await readAtMost(response.body ?? [], RESPONSE_BYTES_MAX);
      await response.body?.cancel();
      const waitMs = Math.max(pauseMs, retryAfterMs(response.headers.get("retry-after")));
      if (response.status !== 429 || performance.now() + waitMs >= deadline)
        throw new Error(`it answered with HTTP ${response.status}`);
      paced.add(url);
      await sleep(waitMs);
    }
  } catch (error) {
    throw serviceError(url, errorMessage((error as Error).cause ?? error));
  }
}
