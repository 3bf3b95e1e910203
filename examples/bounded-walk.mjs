// A free random walk spreads without limit. If steps out of a box of side L are refused, its mean squared distance
// from the centre settles at L²/6. This illustrates what a bound does. It is not evidence about models.
//   node examples/bounded-walk.mjs
const [SIDE, WALKERS, STEPS, EVERY] = [12, 4000, 60, 4];
const [WIDTH, PLOTTED_MAX] = [60, 60];

/** @returns {number} A sample from the standard normal distribution. */
const noise = () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());

/** @param {number} side @returns {number[]} The mean squared distance after each step. */
function spread(side) {
  const walkers = Array.from({ length: WALKERS }, () => ({ x: 0, y: 0 }));
  return Array.from({ length: STEPS }, () => {
    for (const walker of walkers) {
      const [x, y] = [walker.x + noise(), walker.y + noise()];
      // Clamping to the wall instead would pile walkers up there, and settle higher.
      if (Math.max(Math.abs(x), Math.abs(y)) <= side / 2) Object.assign(walker, { x, y });
    }
    return walkers.reduce((sum, { x, y }) => sum + x * x + y * y, 0) / WALKERS;
  });
}

const [free, boxed, bound] = [spread(Number.POSITIVE_INFINITY), spread(SIDE), SIDE ** 2 / 6];
console.log(`step  mean squared distance: . free, o in a box of side L = ${SIDE}, | L²/6`);
for (let step = EVERY; step <= STEPS; step += EVERY) {
  const row = Array(WIDTH).fill(" ");
  for (const [mark, value] of Object.entries({ "|": bound, ".": free[step - 1], o: boxed[step - 1] }))
    if (Number(value) < PLOTTED_MAX) row[Math.floor((Number(value) / PLOTTED_MAX) * WIDTH)] = mark;
  console.log(`${String(step).padStart(4)}  ${row.join("").trimEnd()}`);
}
console.log(
  `After ${STEPS} steps: free ${free.at(-1)?.toFixed(1)}, in the box ${boxed.at(-1)?.toFixed(1)}, L²/6 ${bound}`,
);
