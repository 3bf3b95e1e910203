import { constants, X509Certificate } from "node:crypto";
import type { ServerOptions } from "node:https";
import { LoricaError } from "../../base/errors.js";
import { SerialQueue } from "../../base/serial-queue.js";
import { overseerId } from "../../policy/orders/names.js";
import {
  generateTlsKey,
  readSvid,
  type Svid,
  spiffeIdOf,
  svidStamp,
  tlsOptions,
  validityPeriod,
} from "../member/svid.js";
import { issueCertificate } from "./authority.js";
import type { OverseerSecrets } from "./secrets.js";

const LIFE_MS = 24 * 3_600_000;
const KEEP_ALIVE_MS = 65_000;
const RECEIVE_MS_MAX = 120_000;
const HANDSHAKE_MS_MAX = 10_000;

/**
 * The overseer's HTTPS settings. Every connection must present a certificate from a root in the SVID's
 * bundle.
 */
export function serverOptions(svid: Svid): ServerOptions {
  return {
    ...tlsOptions(svid),
    requestCert: true,
    rejectUnauthorized: true,
    secureOptions: constants.SSL_OP_NO_TICKET, // A resumed session would skip the certificate check.
    keepAliveTimeout: KEEP_ALIVE_MS,
    requestTimeout: RECEIVE_MS_MAX,
    connectionsCheckingInterval: HANDSHAKE_MS_MAX,
    headersTimeout: HANDSHAKE_MS_MAX,
    handshakeTimeout: HANDSHAKE_MS_MAX,
  };
}

/**
 * The overseer's own certificate and key. It issues them itself, or reads those that SPIRE maintains in
 * `folder`.
 */
export class OverseerCredentials {
  /** Set by the first `refresh`. */
  svid!: Svid;
  onChange: ((svid: Svid, before: Svid) => void) | undefined;
  /** When the current certificate expires. */
  untilMs = 0;
  #stamp = "";
  readonly #refreshing = new SerialQueue();

  constructor(
    private readonly secrets: OverseerSecrets,
    private readonly folder: string | undefined,
  ) {
    if (!secrets.authority === !folder)
      throw new LoricaError(
        "USAGE",
        folder
          ? "this fleet has its own authority, so --svid cannot apply"
          : "this fleet's certificates come from SPIRE: name their folder with --svid",
      );
  }

  /**
   * Rereads SPIRE's files if they changed, or issues a new certificate if one is due or the authority was
   * rotated.
   */
  refresh(): Promise<void> {
    return this.#refreshing.run(async () => {
      const svid = this.folder ? this.#readIfChanged(this.folder) : await this.#issueIfDue();
      if (!svid) return;
      const before = this.svid;
      this.svid = svid;
      this.untilMs = validityPeriod(new X509Certificate(svid.certificate)).untilMs;
      this.onChange?.(svid, before);
    });
  }

  #readIfChanged(folder: string): Svid | undefined {
    const stamp = svidStamp(folder);
    if (stamp === this.#stamp) return undefined;
    const svid = readSvid(folder);
    const wanted = overseerId(this.secrets.domain);
    if (spiffeIdOf(new X509Certificate(svid.certificate)) !== wanted)
      throw new LoricaError("SVID_UNREADABLE", `the SVID in ${folder} is not that of ${wanted}`);
    this.#stamp = stamp;
    return svid;
  }

  async #issueIfDue(): Promise<Svid | undefined> {
    const { authority, domain, urls } = this.secrets;
    const leftMs = this.untilMs - Date.now();
    const isFresh = leftMs > LIFE_MS / 2 && leftMs <= LIFE_MS;
    if (!authority || (isFresh && this.svid.bundle.startsWith(authority.certificate))) return undefined;
    const { key, publicKey } = generateTlsKey();
    const hosts = [...new Set(urls.map((url) => new URL(url).hostname))];
    const certificate = await issueCertificate(authority, {
      id: overseerId(domain),
      publicKey,
      lifeMs: LIFE_MS,
      hosts,
    });
    // Former roots stay trusted for members that have not renewed yet. A stolen former root key admits
    // nobody, because a member's key must also be registered in its row.
    const { former = [] } = authority;
    return {
      certificate: [certificate, ...former.map(({ link }) => link)].join(""),
      key,
      bundle: [authority.certificate, ...former.map(({ root }) => root)].join(""),
    };
  }
}
