import { mkdirSync, rmSync, statSync } from "node:fs";
import { access, constants, utimes } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { errorCode, errorMessage, LoricaError } from "../../../base/errors.js";
import { SerialQueue } from "../../../base/serial-queue.js";
import { readAtMost } from "../../../base/streams.js";
import { isJsonMapping } from "../../../policy/constitution/document.js";
import type { RouteLogin } from "../../../sandbox/egress/routes/route.js";
import { type HostSettings, nonBlankText, SettingsFile } from "./settings-file.js";

const RENEW_BEFORE_MS = 5 * 60_000;
/**
 * An agent can provoke a 401 at will, so the pause between renewals grows to keep it from exhausting the
 * login.
 */
const PAUSE_MS_MIN = 10_000;
const PAUSE_MS_MAX = 5 * 60_000;
const SECRETS_MAX = 16;
const ANSWER_BYTES_MAX = 1 << 20;
const REQUEST_TIMEOUT_MS = 30_000;
const LOCK_STALE_MS = 60_000;
const LOCK_TOUCH_MS = 2000;

type Headers = Awaited<ReturnType<RouteLogin["headers"]>>;

interface Attempt {
  readonly atMs: number;
  readonly pauseMs: number;
  readonly failure?: unknown;
}

export interface OAuthTokens {
  readonly access: string;
  readonly refresh: string | undefined;
  readonly expiresMs: number | undefined;
  readonly headers?: Headers | undefined;
}

/** How one host stores and renews its OAuth login. */
export interface LoginFormat {
  readonly path: string;
  /** The lock folders that the host creates while it renews, in the order in which it takes them. */
  readonly locks: readonly string[];
  readonly tokenUrl: string;
  /** The command with which the user signs in again. */
  readonly signIn: string;
  read(content: HostSettings): OAuthTokens | undefined;
  /** The host's extra fields for the refresh request. */
  request(content: HostSettings): object;
  /** The login file's new content, given the token server's answer. */
  update(content: HostSettings, answer: HostSettings): HostSettings;
}

/**
 * A subscription's OAuth login, held outside the sandbox. A refresh token works only once, so each renewal is
 * written back to the host's own file; otherwise the user would be signed out.
 */
export class Subscription implements RouteLogin {
  readonly secrets: string[] = [];
  readonly #renewing = new SerialQueue();
  #lastAttempt: Attempt | undefined;
  #unstored: HostSettings | undefined;

  constructor(readonly form: LoginFormat) {
    this.#read();
  }

  async headers(refused?: Headers): Promise<Headers> {
    const isDue = ({ tokens }: { tokens: OAuthTokens }): boolean =>
      isDeepStrictEqual(headersOf(tokens), refused) ||
      (tokens.expiresMs ?? Infinity) - RENEW_BEFORE_MS < Date.now();
    // The file is read each time, since the user's own sessions renew it too.
    if (isDue(this.#read())) {
      await this.#renewing
        .run(() => this.#renewIf(isDue))
        .catch((error) => {
          // If the login server is briefly down, keep using a token that has not expired yet.
          if (refused || (this.#read().tokens.expiresMs ?? 0) < Date.now()) throw error;
        });
    }
    return headersOf(this.#read().tokens);
  }

  #read(): { content: HostSettings; tokens: OAuthTokens } {
    this.#store();
    const content = this.#unstored ?? new SettingsFile(this.form.path).content;
    const tokens = this.form.read(content);
    if (!tokens) throw this.#refusal("the login is gone");
    for (const secret of [tokens.access, tokens.refresh])
      if (secret && !this.secrets.includes(secret)) this.secrets.push(secret);
    this.secrets.splice(0, this.secrets.length - SECRETS_MAX);
    return { content, tokens };
  }

  /**
   * Writes a renewed login to the file. If that fails, the run uses the copy in memory, and each request
   * tries again.
   */
  #store(): void {
    if (!this.#unstored) return;
    try {
      new SettingsFile(this.form.path).writeJson(this.#unstored);
      this.#unstored = undefined;
    } catch (error) {
      process.emitWarning(`Lorica could not store the renewed login: ${errorMessage(error)}`);
    }
  }

  async #renewIf(isDue: (held: { tokens: OAuthTokens }) => boolean): Promise<void> {
    const { atMs = Number.NEGATIVE_INFINITY, pauseMs = 0, failure } = this.#lastAttempt ?? {};
    const sinceMs = performance.now() - atMs;
    if (sinceMs < pauseMs) return failure ? Promise.reject(failure) : undefined;
    const tried = (): Attempt => ({
      atMs: performance.now(),
      pauseMs: sinceMs > 2 * PAUSE_MS_MAX ? PAUSE_MS_MIN : Math.min(2 * pauseMs, PAUSE_MS_MAX),
    });
    await withLocks(this.form.locks, async () => {
      const held = this.#read();
      if (!isDue(held)) return;
      try {
        await access(this.form.path, constants.W_OK).catch(() => {
          throw this.#refusal("the login must be renewed, and its file is read-only");
        });
        const answer = await this.#requestTokens(held.content);
        this.#unstored = this.form.update(this.#read().content, answer);
        this.#lastAttempt = tried();
        this.#store();
      } catch (error) {
        // The host itself renewed the login first, without taking these locks.
        if (this.#read().tokens.access !== held.tokens.access) return;
        this.#lastAttempt = { ...tried(), failure: error };
        throw error;
      }
    });
  }

  async #requestTokens(content: HostSettings): Promise<HostSettings> {
    const response = await fetch(this.form.tokenUrl, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({
        grant_type: "refresh_token",
        refresh_token: this.form.read(content)?.refresh,
        ...this.form.request(content),
      }),
      redirect: "error",
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    }).catch((error) => {
      throw new LoricaError(
        "LOGIN_UNRENEWED",
        `the login server was not reached (${errorCode(error.cause) ?? errorMessage(error)})`,
      );
    });
    const answer: unknown = await readAtMost(response.body ?? [], ANSWER_BYTES_MAX)
      .then((body) => JSON.parse(new TextDecoder().decode(body)))
      .catch(() => undefined);
    if (response.ok && isJsonMapping(answer) && nonBlankText(answer.access_token)) return answer;
    if ([400, 401].includes(response.status))
      throw this.#refusal("the login has expired, and its server would not renew it");
    throw new LoricaError("LOGIN_UNRENEWED", `the login server gave no token (HTTP ${response.status})`);
  }

  #refusal(reason: string): LoricaError {
    return new LoricaError("LOGIN_REFUSED", `${reason}; outside the sandbox, run \`${this.form.signIn}\``);
  }
}

function headersOf({ access, headers }: OAuthTokens): Headers {
  return { ...headers, authorization: `Bearer ${access}` };
}

/**
 * Runs `work` while holding all the locks. A lock is a folder, and counts as abandoned once its holder stops
 * touching it.
 */
async function withLocks([lock, ...others]: readonly string[], work: () => Promise<void>): Promise<void> {
  if (!lock) return work();
  while (!takeLock(lock)) await sleep(100);
  const touching = setInterval(() => utimes(lock, new Date(), new Date()).catch(() => {}), LOCK_TOUCH_MS);
  try {
    await withLocks(others, work);
  } finally {
    clearInterval(touching);
    rmSync(lock, { recursive: true, force: true });
  }
}

function takeLock(lock: string): boolean {
  try {
    mkdirSync(lock);
    return true;
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
    const touchedMs = statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Math.abs(Date.now() - touchedMs) > LOCK_STALE_MS) rmSync(lock, { recursive: true, force: true });
    return false;
  }
}
