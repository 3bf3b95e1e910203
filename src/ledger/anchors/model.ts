/** Where anchors come from. `ca` is PEM text, and `wallet` a path. */
export type Service =
  | { readonly type: "rfc3161"; readonly url: string; readonly ca: string }
  | { readonly type: "solana"; readonly url: string; readonly wallet: string };

/** Tells services apart in the ledger, and gives away no key. */
export function serviceName({ type, url }: Service): string {
  return `${type} ${new URL(url).host}`;
}

/** Evidence that a text existed at some time. `token` is base64, and `network` a genesis hash. */
export type Anchor =
  | { readonly type: "rfc3161"; readonly token: string }
  | { readonly type: "solana"; readonly network: string; readonly transaction: string };

/** Whom the verifier believes. An anchor never names its own judge. */
export interface AnchorTrust {
  readonly ca?: string | undefined;
  readonly rpc?: string | undefined;
}

/** An unconfirmed anchor may be sound: nobody who is trusted has said so. An invalid one is not. */
export type AnchorCheck =
  | { readonly status: "confirmed"; readonly time: Date; readonly by: string }
  | { readonly status: "unconfirmed" | "invalid"; readonly reason: string };
