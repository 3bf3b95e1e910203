import { errorMessage, LoricaError } from "../errors.js";
import { takeLogin } from "../login.js";
import { readAtMost } from "../streams.js";

const WAIT_MS = 20_000;
const ANSWER_BYTES_MAX = 1 << 20;

/** Names the host alone, since the rest of a URL often holds a key. */
export function serviceError(url: string, reason: string): LoricaError {
  return new LoricaError("ANCHOR_SERVICE", `${new URL(url).host}: ${reason}`);
}

export function requireHttpUrl(url: string, flag: string): string {
  if (URL.canParse(url) && /^https?:$/.test(new URL(url).protocol)) return url;
  throw new LoricaError("USAGE", `${flag} must be an http:// or https:// URL`);
}

export async function post(url: string, contentType: string, body: string | ArrayBuffer): Promise<Buffer> {
  try {
    const { url: target, headers: login } = takeLogin(url);
    const headers = { ...login, "content-type": contentType };
    const signal = AbortSignal.timeout(WAIT_MS);
    const response = await fetch(target, { method: "POST", headers, body, signal, redirect: "error" });
    if (!response.ok) {
      await response.body?.cancel();
      throw new Error(`it answered with HTTP ${response.status}`);
    }
    return await readAtMost(response.body ?? [], ANSWER_BYTES_MAX);
  } catch (error) {
    throw serviceError(url, errorMessage((error as Error).cause ?? error));
  }
}
