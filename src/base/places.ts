/**
 * Where the console listens on Linux. No warden dials it, whatever is allowed and whichever home or user it serves.
 * Other systems have only one loopback address, and no sandbox.
 */
export const CONSOLE_ADDRESS = "127.76.0.1";

export function hostAndPort(host: string, port: number | undefined): string {
  if (port === undefined) return host;
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}
