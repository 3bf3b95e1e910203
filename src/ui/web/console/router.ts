// Client-side routing. The current view is stored in the URL's fragment, as in `#/agent/NAME/records/7`.
import { useEffect, useState } from "preact/hooks";

/** Builds the link to a view from its path segments. */
export function linkTo(...parts: (string | number)[]): string {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

function currentRoute(): string[] {
  try {
    return location.hash.slice(2).split("/").filter(Boolean).map(decodeURIComponent);
  } catch {
    return [];
  }
}

/**
 * Returns the current path segments. Opening a new sign-in link in this tab reloads the page, which redeems
 * it.
 */
export function useRoute(): string[] {
  const [parts, setParts] = useState(currentRoute);
  useEffect(() => {
    const follow = (): void =>
      location.hash.startsWith("#token=") ? location.reload() : setParts(currentRoute());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return parts;
}
