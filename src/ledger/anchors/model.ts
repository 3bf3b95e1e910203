/** A service that issues anchors. `ca` is a root certificate in PEM, and `wallet` is a file path. */
export type AnchorService =
  | { readonly type: "rfc3161"; readonly url: string; readonly ca: string }
  | { readonly type: "solana"; readonly url: string; readonly wallet: string };

/**
 * Returns the name under which the ledger stores a service. It omits the URL's path, which may contain an API
 * key.
 */
export function serviceName({ type, url }: AnchorService): string {
  return `${type} ${new URL(url).host}`;
}

/** Evidence that a text existed at a certain time. `token` is in Base64, and `network` is a genesis hash. */
export type Anchor =
  | { readonly type: "rfc3161"; readonly token: string }
  | { readonly type: "solana"; readonly network: string; readonly transaction: string };

/**
 * The root certificate and Solana node that the verifier trusts. They never come from the anchor being
 * checked.
 */
export interface AnchorTrust {
  readonly ca?: string | undefined;
  readonly rpc?: string | undefined;
}

/**
 * `unconfirmed` means that no trusted party vouches for the anchor, though it may be genuine. `invalid` means
 * it is wrong.
 */
export type AnchorCheck =
  | { readonly status: "confirmed"; readonly time: Date; readonly by: string }
  | { readonly status: "unconfirmed" | "invalid"; readonly reason: string };
