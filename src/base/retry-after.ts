/** The wait that an HTTP `Retry-After` header asks for, in seconds or as a date. It is 0 if there is none. */
export function retryAfterMs(header: string | null | undefined): number {
  const after = header ?? "";
  return (/^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now()) || 0;
}
