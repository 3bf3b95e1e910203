import { X509Certificate } from "node:crypto";
import { LoricaError } from "../../base/errors.js";
import { overseerId } from "../../policy/orders/names.js";
import { lifeOf, newKey, readSvid, type Svid, spiffeIdOf, svidStamp } from "../member/svid.js";
import { issue } from "./authority.js";
import type { Secrets } from "./secrets.js";

const LIFE_MS = 24 * 3_600_000;

/** The overseer's own SVID: one that it issues itself, or the one that SPIRE keeps in `folder`. */
export class Credentials {
  /** Set by the first `refresh`. */
  svid!: Svid;
  onChange: ((svid: Svid, before: Svid) => void) | undefined;
  /** When the one in use runs out. */
  untilMs = 0;
  #stamp = "";
  #refreshing: Promise<void> = Promise.resolve();

  constructor(
    private readonly secrets: Secrets,
    private readonly folder: string | undefined,
  ) {
    if (!secrets.authority === !folder)
      throw new LoricaError(
        "USAGE",
        folder
          ? "this fleet has its own authority, so --svid cannot apply"
          : "this fleet's certificates are SPIRE's: name their folder with --svid",
      );
  }

  /** Takes up changed files, or issues another once that is due or the authority has changed. */
  refresh(): Promise<void> {
    const refreshed = this.#refreshing.then(async () => {
      const svid = this.folder ? this.#readIfChanged(this.folder) : await this.#issueIfDue();
      if (!svid) return;
      const before = this.svid;
      this.svid = svid;
      this.untilMs = lifeOf(new X509Certificate(svid.certificate)).untilMs;
      this.onChange?.(svid, before);
    });
    this.#refreshing = refreshed.catch(() => {});
    return refreshed;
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
    const { key, publicKey } = newKey();
    const hosts = [...new Set(urls.map((url) => new URL(url).hostname))];
    const certificate = await issue(authority, { id: overseerId(domain), publicKey, lifeMs: LIFE_MS, hosts });
    // Former roots stay, for members that have not renewed. Their keys let nobody in: a member's key must be in its row.
    const { former = [] } = authority;
    return {
      certificate: [certificate, ...former.map(({ link }) => link)].join(""),
      key,
      bundle: [authority.certificate, ...former.map(({ root }) => root)].join(""),
    };
  }
}
