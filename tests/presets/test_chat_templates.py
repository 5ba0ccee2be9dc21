"""Masks under every chat template that TRL ships."""

import re
from collections import Counter

import pytest
from chats import (
    TEMPLATES,
    all_controls,
    asks,
    assert_masked_right,
    calls,
    random_chat,
    returns,
    rows_of,
    says,
    texts_of,
    tools_for,
    trained_runs,
)
from helpers import run_rows

from wall_e_core.presets.account import ChatAccount
from wall_e_core.storage.tables import ROW
from wall_e_core.tokens.chat import Masker, PartKind, Template, answers
from wall_e_core.tokens.chat.diagnosis import template_fault
from wall_e_core.tokens.messages import turns

CHATS = [
    [asks("Is the mill open?"), says("Until dusk.")],
    [{"role": "system", "content": "Keep it short."}, asks("Any rooms?"), says("Two upstairs.")],
    [asks("Hello there"), says("Good evening."), asks("Which road?"), says("The left one.")],
    [asks("Double eight."), says("Sixteen.", "Add it to itself.")],
    [asks("Ten less three?"), says("Seven.", "Count down."), asks("Times two?"), says("Fourteen.", "Twice that.")],
    [asks("When is the fair?"), calls("Harvest"), returns("12 October"), says("In the autumn.")],
]


@pytest.fixture(scope="module")
def controls(tmp_path_factory):
    return all_controls(tmp_path_factory.getbasetemp())


def masker_for(name):
    return Masker(Template(TEMPLATES[name], {"bos_token": "<|begin|>", "eos_token": "<|stop|>"}, ()))


def own_text(tokenizer, template, chat):
    """The template's text for the conversation, if it has all that the last turn and the others' content say."""
    try:
        text = tokenizer.apply_chat_template(chat, tools_for(chat), chat_template=template, tokenize=False)
    except Exception:
        return None
    needed = [*texts_of(chat[-1]), *(text for turn in chat for text in texts_of(turn | {"reasoning_content": None}))]
    if tools_for(chat):
        needed.append("Searches the almanac")
    return text if all(part in text for part in needed) else None


@pytest.mark.parametrize("name", TEMPLATES)
def test_what_the_assistant_wrote_is_trained_in_the_templates_own_text(tmp_path, controls, name):
    tokenizer, folder = controls
    template, seed = TEMPLATES[name], list(TEMPLATES).index(name)
    chats = [*CHATS, *(random_chat(seed * 10 + index) for index in range(4))]
    run = run_rows(tmp_path, rows_of(chats), "sft", folder, chat_template=template, engine="reference")
    made = run.tokens.table.to_pylist()
    for number, chat in enumerate(chats):
        examples = [example for example in made if example[ROW] == number]
        assert_masked_right(chat, [text for each in examples for text in trained_runs(tokenizer, each["labels"])])
        own = own_text(tokenizer, template, chat)
        assert own is None or tokenizer.decode(examples[-1]["input_ids"]).startswith(own)
        has_reasoning = any("reasoning_content" in turn for turn in chat)
        if own and re.search(r"{%-?\s*generation", template) and not has_reasoning:
            tagged = tokenizer.apply_chat_template(
                chat, tools_for(chat), chat_template=template, return_assistant_tokens_mask=True
            )
            labels = [i if on else -100 for i, on in zip(tagged["input_ids"], tagged["assistant_masks"], strict=True)]
            assert [example["labels"] for example in examples] == [labels]
    account = ChatAccount.from_table(run.tokens.account)
    assert account.present[PartKind.CALL] == sum(len(turn.get("tool_calls", ())) for chat in chats for turn in chat)
    assert account.trained == account.present
    assert run.preset.template_fault is None


@pytest.mark.parametrize("name", [name for name in TEMPLATES if not name.endswith("training")][::2])
def test_both_sides_of_a_pair_are_masked_as_answers_are(tmp_path, controls, name):
    tokenizer, folder = controls
    prompt = [asks("Hello there"), says("Good evening."), asks("Which road?")]
    sides = {"chosen": [says("The left one.", "It is shorter.")], "rejected": [calls("Roads")]}
    run = run_rows(tmp_path, [{"prompt": prompt, **sides}], "preference", folder, chat_template=TEMPLATES[name])
    (made,) = run.tokens.table.to_pylist()
    context = [asks(turn["content"]) for turn in prompt]
    for side, answer in sides.items():
        assert_masked_right(context + answer, trained_runs(tokenizer, made[f"{side}_labels"]))
    assert ChatAccount.from_table(run.tokens.account).lines() == [
        "1 of 1 answers",
        "1 of 1 reasoning blocks",
        "1 of 1 tool calls",
        "2 of 2 stop tokens",
    ]


@pytest.mark.parametrize("name", [name for name in TEMPLATES if not name.endswith("training")][::3])
def test_rendering_only_recent_turns_changes_nothing(monkeypatch, name):
    long_run = [asks("Find all"), calls("first", reasoning="Begin."), returns("one")]
    for index in range(6):
        long_run += [calls(f"topic {index}"), returns(f"result {index}")]
    long_run += [says("Found."), asks("Thanks"), says("Welcome.")]
    chats = [long_run, random_chat(len(name), exchanges=6)]

    def examples():
        masked = [masker_for(name).masked(turns(chat), tools_for(chat)) for chat in chats]
        return [[(example.text, example.spans) for example in each.examples] for each in masked]

    with_recent = examples()
    monkeypatch.setattr(answers, "RECENT_ANSWERS", 1000)
    assert with_recent == examples()


@pytest.mark.parametrize("name", ["smollm2", "smollm2_training", "gptoss", "glm4_7"])
def test_the_turns_rendered_grow_linearly(monkeypatch, name):
    rendered, render = Counter(), Template.render

    def counting(template, given, *arguments, **options):
        rendered[exchanges] += len(given)
        return render(template, given, *arguments, **options)

    monkeypatch.setattr(Template, "render", counting)
    for exchanges in (20, 200):
        chat = [asks("Go on"), calls("more"), returns("found"), says("Here.")] * exchanges
        assert len(masker_for(name).masked(turns(chat)).examples) == 1
    assert rendered[200] < 11 * rendered[20]


@pytest.mark.parametrize(
    ("name", "chat", "trained"),
    [
        ("glm4_7", CHATS[2], [["</think>Good evening.<|user|>", "</think>The left one.<|user|>"]]),
        (
            "gptoss",
            CHATS[2],
            [["<|channel|>final<|message|>Good evening.<|end|>", "<|channel|>final<|message|>The left one.<|return|>"]],
        ),
        (
            "qwen3",
            CHATS[4],
            [
                ["<think>\nCount down.\n</think>\n\nSeven.<|im_end|>"],
                ["<think>\nTwice that.\n</think>\n\nFourteen.<|im_end|>"],
            ],
        ),
        ("deepseek_r1_distill", CHATS[3], [["Add it to itself.\n</think>\n\nSixteen.<｜end▁of▁sentence｜>"]]),
        ("gemma4", CHATS[3], [["<|channel>thought\nAdd it to itself.\n<channel|>Sixteen.<turn|>"]]),
        ("llama3_1_v2", CHATS[0], [["Until dusk.<|eot_id|>"]]),
        ("smollm2", [says("Welcome!"), *CHATS[0]], [["Welcome!<|im_end|>", "Until dusk.<|im_end|>"]]),
    ],
)
def test_the_exact_text_that_is_trained(name, chat, trained):
    examples = masker_for(name).masked(turns(chat)).examples
    assert [[example.text[start:end] for start, end in example.spans] for example in examples] == trained


def test_a_tool_call_stops_with_the_header_of_its_result():
    (example,) = masker_for("glm4_7").masked(turns(CHATS[5][:2])).examples
    assert example.text[slice(*example.spans[0])].endswith("</tool_call><|observation|>")


def test_a_row_that_the_template_treats_specially_does_not_take_its_shapes_plan():
    masker = masker_for("qwen3")
    ordinary = [asks("Go"), says("One.", "First."), asks("More"), says("Two.", "Second.")]
    with_result = [*ordinary[:2], asks("<tool_response>\n7\n</tool_response>"), ordinary[3]]
    assert [len(masker.masked(turns(chat)).examples) for chat in (ordinary, with_result)] == [2, 1]


HEADER = """{% for message in messages %}
{% if message.role == 'assistant' %}
<|im_start|>assistant
{% else %}
<|im_start|>user
{% endif %}
{{ message.content }}<|im_end|>
{% endfor %}
"""


def test_a_missing_generation_prompt_is_named_with_its_line():
    fault = template_fault(Masker(Template(HEADER, {}, ())).habits)
    assert fault.startswith("Line 3 of the template writes the assistant's header, '<|im_start|>assistant\\n'")
    assert fault.endswith("so the header is trained")


@pytest.mark.parametrize("prompt", ["<|im_start|>model\n", "<|im_start|>assistant: "])
def test_a_generation_prompt_that_is_not_the_header_is_named_with_both_lines(prompt):
    source = HEADER + "{% if add_generation_prompt %}\n" + prompt + "{% endif %}"
    fault = template_fault(Masker(Template(source, {}, ())).habits)
    assert fault.startswith("Line 3 of the template")
    assert "the generation prompt in line 10" in fault
