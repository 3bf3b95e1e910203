/** The `format` of the two documents that `verify` takes besides a plain chain. */
export const BUNDLE = "lorica-bundle";
export const RECEIPT = "lorica-receipt";
export const DOCUMENT_VERSION = 1;
export const BUNDLED_TEXT = "lorica-text";
