// Parses `s3://` URLs. This is separate from replica.ts so that using it does not load the S3 client.
import { LoricaError } from "../../base/errors.js";
import { requireHttpUrl } from "../../ledger/anchors/http.js";
import type { ReplicaSettings } from "./outbox.js";

/**
 * Converts an `s3://` URL to replica settings. The region and endpoint come from the usual `AWS_` variables.
 */
export function parseBucketUrl(
  url: string,
  endpoint: string | undefined = process.env.AWS_ENDPOINT_URL,
): ReplicaSettings {
  const [, place] = /^s3:\/\/([a-z0-9][a-z0-9.-]+(?:\/[\w-][\w.-]*)*)\/?$/.exec(url) ?? [];
  if (!place)
    throw new LoricaError(
      "USAGE",
      "an S3 URL must be s3://BUCKET or s3://BUCKET/PREFIX, in letters, digits, dots and dashes",
    );
  const region = process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || "us-east-1";
  const base = requireHttpUrl(endpoint || `https://s3.${region}.amazonaws.com`, "the S3 endpoint");
  return { type: "s3", url: `${base.replace(/\/$/, "")}/${place}`, region };
}

/** Whether two replicas differ at most in which of Amazon's regional endpoints they use. */
export function isSameBucket(one: ReplicaSettings, other: ReplicaSettings): boolean {
  const place = ({ url }: ReplicaSettings): string =>
    url.replace(/^https:\/\/s3\.[\w-]+\.amazonaws\.com\//, "s3://");
  return one.type === other.type && place(one) === place(other);
}
