import { setTimeout as sleep } from "node:timers/promises";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { readAtMost } from "../../base/streams.js";
import { retryAfterMs } from "../../base/uploader.js";
import { takeLogin } from "../../base/urls.js";

const WAIT_MS = 20_000;
const ANSWER_BYTES_MAX = 1 << 20;
const FIRST_PAUSE_MS = 500;
const PACE_MS = 300; // Solana's public nodes take 40 calls of one method in ten seconds.

/** The services that have answered 429. Each later request to one waits a little first. */
const paced = new Set<string>();

/** Names the host alone, since the rest of a URL often holds a key. */
export function serviceError(url: string, reason: string): LoricaError {
  return new LoricaError("ANCHOR_SERVICE", `${new URL(url).host}: ${reason}`);
}

export function requireHttpUrl(url: string, flag: string): string {
  if (URL.canParse(url) && /^https?:$/.test(new URL(url).protocol)) return url;
  throw new LoricaError("USAGE", `${flag} must be an http:// or https:// URL`);
}

/** A service that answers 429 is asked again, when it says or after growing pauses, within the same time limit. */
export async function post(url: string, contentType: string, body: string | ArrayBuffer): Promise<Buffer> {
  try {
    const { url: target, headers: login } = takeLogin(url);
    const headers = { ...login, "content-type": contentType };
    const [signal, deadline] = [AbortSignal.timeout(WAIT_MS), performance.now() + WAIT_MS];
    if (paced.has(url)) await sleep(PACE_MS);
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs *= 2) {
      const response = await fetch(target, { method: "POST", headers, body, signal, redirect: "error" });
      if (response.ok) return await readAtMost(response.body ?? [], ANSWER_BYTES_MAX);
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
