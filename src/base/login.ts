/** `fetch` refuses a URL with a login in it, so that goes into a header. */
export function takeLogin(given: string): { url: URL; headers: Record<string, string> } {
  const url = new URL(given);
  if (!url.username && !url.password) return { url, headers: {} };
  const login = Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString("base64");
  url.username = url.password = "";
  return { url, headers: { authorization: `Basic ${login}` } };
}
