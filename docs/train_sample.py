"""The script behind `sample:trace`, which `make sample-trace` records.

It looks right and trains without complaint. But this tokenizer pads with its end token, and the collator masks every
pad token, so the model never learns to stop.
"""

from pathlib import Path

from datasets import Dataset
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForLanguageModeling,
    Trainer,
    TrainingArguments,
)

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHATS = Path(__file__).parent.parent / "wall_e_core/sources/samples/chat.jsonl"

tokenizer = AutoTokenizer.from_pretrained(MODEL)
data = Dataset.from_json(str(CHATS)).map(lambda row: tokenizer.apply_chat_template(row["messages"], return_dict=True))
trainer = Trainer(
    model=AutoModelForCausalLM.from_pretrained(MODEL, device_map="auto"),
    args=TrainingArguments("chat-model", per_device_train_batch_size=4, bf16=True),
    train_dataset=data,
    data_collator=DataCollatorForLanguageModeling(tokenizer, mlm=False),
)
trainer.train()
trainer.save_model()
