export { type Ledger, type LedgerEntry, type LedgerOptions, type LedgerQuery, openLedger } from "./ledger.js";
export { ledgerPath } from "./store.js";
