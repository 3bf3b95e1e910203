// Preloaded into a command, to set its clock ahead.
const shiftMs = Number(process.env.CLOCK_SHIFT_MS);
const { now } = Date;
Date.now = () => now() + shiftMs;
globalThis.Date = new Proxy(Date, {
  construct: (target, args, derived) => Reflect.construct(target, args.length ? args : [Date.now()], derived),
});
