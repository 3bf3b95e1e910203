// Becomes dist/node_modules/tiktoken, which Node finds first. The whole package is 24 MB, and one encoding is used.
const { Tiktoken } = require("tiktoken/lite");
const { bpe_ranks, special_tokens, pat_str } = require("tiktoken/encoders/cl100k_base.json");

/** @param {string} name @returns {InstanceType<typeof Tiktoken>} */
exports.get_encoding = (name) => {
  if (name !== "cl100k_base") throw new Error(`the build leaves out the encoding ${name}`);
  return new Tiktoken(bpe_ranks, special_tokens, pat_str);
};
