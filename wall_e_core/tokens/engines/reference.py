"""The Hugging Face tokenizer itself, which defines the right answer."""

import pyarrow as pa
from tokenizers import Tokenizer

IDS = pa.list_(pa.int32())


class Reference:
    name = "reference"

    def __init__(self, backend: Tokenizer) -> None:
        # A copy, because transformers resets truncation and padding on its backend at every call.
        self.tokenizer = Tokenizer.from_str(backend.to_str())
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self.tokenizer.encode_special_tokens = backend.encode_special_tokens

    def encode(self, texts: pa.Array) -> pa.ListArray:
        encodings = self.tokenizer.encode_batch_fast(texts.to_pylist(), add_special_tokens=False)
        return pa.array([encoding.ids for encoding in encodings], IDS)

    def engine_for(self, texts: pa.Array) -> str:
        return self.name
