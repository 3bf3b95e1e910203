// The `format` values of what `verify` accepts besides a plain chain. A bundle is a whole chain with its
// checkpoints and policies, and optionally its texts. A receipt proves one record.
export const BUNDLE = "lorica-bundle";
export const RECEIPT = "lorica-receipt";
export const DOCUMENT_VERSION = 1;
/** Marks a line of a bundle that holds a record's text from the side store. */
export const BUNDLED_TEXT = "lorica-text";
