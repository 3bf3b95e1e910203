"""Usage: python decoded_tokens.py MODELS. Prints tokenizers, and what the `tokenizers` library decodes with each."""

import json
import sys

from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, trainers

# Every byte that UTF-8 uses, as a part of some character.
POINTS = [*range(0x800), *range(0x800, 0xD800, 0x400), *range(0xE000, 0x110000, 0x1000)]
SAMPLE = "a" + "".join(map(chr, POINTS)) + ' {"北京": "🦜 , naïve"}'


def llama_style() -> Tokenizer:
    """Llama 2's pipeline, with merges learnt from this file."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.normalizer = normalizer
    first = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    tokenizer.train(
        [__file__], trainers.BpeTrainer(vocab_size=900, special_tokens=first, show_progress=False)
    )
    learnt = json.loads(tokenizer.to_str())["model"]
    merges = [tuple(pair) for pair in learnt["merges"]]
    tokenizer = Tokenizer(models.BPE(learnt["vocab"], merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.normalizer = normalizer
    steps = [
        decoders.Replace("▁", " "),
        decoders.ByteFallback(),
        decoders.Fuse(),
        decoders.Strip(" ", left=1),
    ]
    tokenizer.decoder = decoders.Sequence(steps)
    tokenizer.add_special_tokens(first[:3])
    return tokenizer


def describe(tokenizer: Tokenizer, text: str) -> dict[str, object]:
    letter = tokenizer.token_to_id("a")  # It goes first, since a decoder may trim the start.
    sample = tokenizer.encode(SAMPLE).ids
    return {
        "json": text,
        "each": tokenizer.decode_batch([[letter, token] for token in range(tokenizer.get_vocab_size())]),
        "sample": [letter, *sample],
        "decoded": tokenizer.decode([letter, *sample]),
    }


found = {}
for name in ("smollm2", "gpt2", "t5"):
    with open(f"{sys.argv[1]}/{name}/tokenizer.json", encoding="utf-8") as file:
        text = file.read()
    found[name] = describe(Tokenizer.from_str(text), text)

llama = llama_style()
found["llama"] = describe(llama, llama.to_str())
for name, tokenizer in {
    "llama": llama,
    "t5": Tokenizer.from_file(f"{sys.argv[1]}/t5/tokenizer.json"),
}.items():
    tokenizer.add_tokens([AddedToken("<tool▁call>", normalized=False), "{{", "ﬁﬁ"])
    found[f"{name} with added tokens"] = describe(tokenizer, tokenizer.to_str())
print(json.dumps(found))
