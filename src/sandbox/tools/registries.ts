import { TOOLCHAINS } from "./table.js";

/** Whether a host is a toolchain's default registry, or that of one of the `configured` URLs. A lookup has no port. */
export function isRegistry(host: string, port: number | undefined, configured: readonly string[]): boolean {
  const name = (text: string): string => (text === "localhost" ? "127.0.0.1" : text.replace(/^\[|\]$/g, ""));
  return (
    TOOLCHAINS.some(({ registries }) => registries?.includes(host)) ||
    configured
      .filter((url) => URL.canParse(url))
      .map((url) => new URL(url))
      .some(
        (url) =>
          name(url.hostname) === name(host) &&
          (port === undefined || port === Number(url.port || (url.protocol === "http:" ? 80 : 443))),
      )
  );
}
