"""Training scripts as users write them. They also run on the older libraries of tests/compat.

python training_scripts.py checkpoint FOLDER         saves a tiny chat model there
python training_scripts.py NAME FOLDER               trains it
python training_scripts.py NAME FOLDER BATCHES.json  also writes down the batches that training drew
"""

import json
import os
import sys
from pathlib import Path

TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant{{ '\\n' }}{% endif %}"
)
WORDS = "ferry pond bakery lamp rope kettle saddle ladder violin drum flask easel candle barrel".split()  # noqa: SIM905
QUESTIONS = [f"Where is the {word}?" for word in WORDS]
ANSWERS = [f"It is {'very ' * (place % 4)}near the {word}." for place, word in enumerate(reversed(WORDS))]
SETTINGS = {"per_device_train_batch_size": 4, "seed": 7, "num_train_epochs": 2, "report_to": [], "use_cpu": True}


def turn(role, content):
    return {"role": role, "content": content}


def chats():
    return [[turn("user", asked), turn("assistant", answer)] for asked, answer in zip(QUESTIONS, ANSWERS, strict=True)]


def prompts_and_completions():
    from datasets import Dataset

    return Dataset.from_list([{"prompt": chat[:1], "completion": chat[1:]} for chat in chats()])


def checkpoint(folder):
    """Its vocabulary is small too, so that a step takes no time."""
    from tokenizers import ByteLevelBPETokenizer
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    backend = ByteLevelBPETokenizer()
    texts = [*QUESTIONS, *ANSWERS, "user", "assistant", "No idea."]
    specials = ["<pad>", "<|im_start|>", "<|im_end|>"]
    backend.train_from_iterator(texts, min_frequency=1, special_tokens=specials, show_progress=False)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend._tokenizer,
        pad_token="<pad>",
        eos_token="<|im_end|>",
        chat_template=TEMPLATE,
        model_input_names=["input_ids", "attention_mask"],
    )
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
    LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def tiny_llava(vocabulary, image_token):
    """An image of 8 by 8 pixels takes four placeholders."""
    from transformers import CLIPVisionConfig, LlamaConfig, LlavaConfig, LlavaForConditionalGeneration

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = LlavaConfig(
        vision_config=CLIPVisionConfig(image_size=8, patch_size=4, **sizes),
        text_config=LlamaConfig(vocab_size=vocabulary, **sizes),
        image_token_index=image_token,
        image_seq_length=4,
    )
    return LlavaForConditionalGeneration(config)


def plain(folder, *, streamed=False, **settings):
    import transformers
    from datasets import Dataset

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def encode(row):
        prompt = tokenizer(row["question"])["input_ids"]
        answer = tokenizer(" " + row["answer"] + tokenizer.eos_token)["input_ids"]
        return {"input_ids": prompt + answer, "labels": [-100] * len(prompt) + answer}

    data = Dataset.from_dict({"question": QUESTIONS, "answer": ANSWERS}).map(encode)
    train, held_out = data.select(range(11)), data.select(range(11, 14))
    if streamed:
        train = train.to_iterable_dataset(num_shards=2).shuffle(seed=3, buffer_size=4)
    return transformers.Trainer(
        model=transformers.AutoModelForCausalLM.from_pretrained(folder),
        args=transformers.TrainingArguments("run", **SETTINGS | settings),
        train_dataset=train,
        eval_dataset=held_out,
        data_collator=transformers.DataCollatorForSeq2Seq(tokenizer),
    )


def streamed(folder):
    return plain(folder, streamed=True, max_steps=4, dataloader_num_workers=2)


def sft(folder, **settings):
    import trl

    arguments = trl.SFTConfig("run", bf16=False, **SETTINGS | settings)
    return trl.SFTTrainer(str(folder), args=arguments, train_dataset=prompts_and_completions())


def packed(folder):
    return sft(folder, packing=True, max_length=64, per_device_train_batch_size=2)


def dpo(folder):
    import trl

    def with_a_worse_answer(row):
        return {"chosen": row["completion"], "rejected": [turn("assistant", "No idea.")]}

    data = prompts_and_completions().map(with_a_worse_answer, remove_columns="completion")
    return trl.DPOTrainer(str(folder), args=trl.DPOConfig("run", bf16=False, **SETTINGS), train_dataset=data)


def write_down_batches(trainer_class, file):
    """From now on, the batches that its training loop draws go into a JSON file."""
    draw, batches = trainer_class.get_batch_samples, []

    def get_batch_samples(*arguments):
        drawn, item_count = draw(*arguments)
        batches.extend({name: as_lists(value) for name, value in batch.items()} for batch in drawn)
        Path(str(file).format(rank=os.environ.get("RANK"))).write_text(json.dumps(batches))
        return drawn, item_count

    return get_batch_samples


def as_lists(value):
    return value.tolist() if hasattr(value, "tolist") else value


if __name__ == "__main__":
    name, folder, *batches_file = sys.argv[1:]
    if trainer := globals()[name](folder):
        if batches_file:
            type(trainer).get_batch_samples = write_down_batches(type(trainer), batches_file[0])
        trainer.train()
        Path("trained").touch()
        if trainer.args.world_size > 1:
            trainer.accelerator.wait_for_everyone()
            # Gloo's threads now and then abort a process while Python shuts down.
            os._exit(0)
