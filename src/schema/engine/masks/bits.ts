export function setBit(mask: Uint32Array, id: number): void {
  (mask[id >>> 5] as number) |= 1 << id;
}

export function clearBit(mask: Uint32Array, id: number): void {
  (mask[id >>> 5] as number) &= ~(1 << id);
}

export function hasBit(mask: Uint32Array, id: number): boolean {
  return ((mask[id >>> 5] as number) & (1 << id)) !== 0;
}

/** Sets in `mask` every bit that is set in `more`. */
export function addAll(mask: Uint32Array, more: Uint32Array): void {
  for (let word = 0; word < mask.length; word++) (mask[word] as number) |= more[word] as number;
}

/** Sets in `mask` every bit that is set in both `a` and `b`. */
export function addCommon(mask: Uint32Array, a: Uint32Array, b: Uint32Array): void {
  for (let word = 0; word < mask.length; word++)
    (mask[word] as number) |= (a[word] as number) & (b[word] as number);
}

export function setBits(mask: Uint32Array, ids: readonly number[]): void {
  for (let at = 0; at < ids.length; at++) setBit(mask, ids[at] as number);
}
