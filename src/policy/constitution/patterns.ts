/** Whether `name` matches one of the patterns, in which `*` matches any characters. */
export function matchesAny(patterns: readonly string[], name: string): boolean {
  return patterns.some((pattern) => matches(pattern, name));
}

/**
 * This avoids regular expressions, because a pattern with many stars would make one backtrack for a very long
 * time.
 */
function matches(pattern: string, name: string): boolean {
  const [head = "", ...parts] = pattern.split("*");
  const tail = parts.pop();
  if (tail === undefined) return name === head;
  let position = head.length;
  for (const part of parts) {
    const at = name.indexOf(part, position);
    if (at < 0) return false;
    position = at + part.length;
  }
  return name.startsWith(head) && name.slice(position).endsWith(tail);
}
