import { useEffect, useState } from "preact/hooks";

/** The address of a page, from its parts. */
export function linkTo(...parts: (string | number)[]): string {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

function partsNow(): string[] {
  try {
    return location.hash.slice(2).split("/").filter(Boolean).map(decodeURIComponent);
  } catch {
    return [];
  }
}

export function usePlace(): string[] {
  const [parts, setParts] = useState(partsNow);
  useEffect(() => {
    const follow = (): void =>
      location.hash.startsWith("#token=") ? location.reload() : setParts(partsNow());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return parts;
}
