/** Whether `name` fits one of the patterns, in which `*` stands for any characters. */
export function matchesAny(patterns: readonly string[], name: string): boolean {
  return patterns.some((pattern) => matches(pattern, name));
}

/** Not a regular expression, which a pattern of many stars would send into endless backtracking. */
function matches(pattern: string, name: string): boolean {
  const [head = "", ...parts] = pattern.split("*");
  const tail = parts.pop();
  if (tail === undefined) return name === head;
  let done = head.length;
  for (const part of parts) {
    const at = name.indexOf(part, done);
    if (at < 0) return false;
    done = at + part.length;
  }
  return name.startsWith(head) && name.slice(done).endsWith(tail);
}
