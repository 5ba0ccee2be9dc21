"""Which columns are the parts of a conversation."""

from wall_e_core.layouts import Form
from wall_e_core.presets.guess import Evidence, Guess
from wall_e_core.profiling import ColumnProfile, Kind, Profile, names, vocabulary
from wall_e_core.profiling.column import MAX_WORD_BYTES, is_turn
from wall_e_core.storage import values
from wall_e_core.tokens.messages import PROMPT_COLUMNS, ROLES, TURN_COLUMNS

PROMPTS = (
    *PROMPT_COLUMNS, "user", "human",
    "user_message", "user_prompt", "user_input", "prompt_text", "instructions", "问题", "问", "context",
)  # fmt: skip
# Not built on ANSWER_COLUMNS, as here a worked solution is preferred to its final answer.
ANSWERS = (
    "output", "completion", "response", "solution", "answer", "outputs", "targets", "assistant", "gpt", "bot",
    "reply", "assistant_message", "assistant_response", "response_text", "回答", "答案", "答",
)  # fmt: skip
VERDICTS = (
    "kto_tag", "label", "desirable", "is_desirable", "is_good", "good", "thumbs_up", "is_correct", "correct",
    "liked", "upvoted",
)  # fmt: skip
LONE_PROMPTS = ("prompt", "problem", "question", "instruction")
INPUTS = ("input", "context", "question")
SYSTEMS = ("system", "system_prompt", "system_message", "system_instruction")
CHOSEN = (
    "chosen", "chosen_messages", "preferred_output", "chosen_response", "response_chosen", "accepted",
    "text_chosen", "chosen_text", "preferred", "good_response", "better_response",
)  # fmt: skip
REJECTED = (
    "rejected", "rejected_messages", "non_preferred_output", "rejected_response", "response_rejected",
    "text_rejected", "rejected_text", "dispreferred", "bad_response", "worse_response",
)  # fmt: skip


def _usable(profile: Profile) -> list[ColumnProfile]:
    """The columns that a turn can be made of, the outer ones first. An unfilled one would spoil every row."""
    usable = []
    for column in profile.columns.values():
        is_metadata = any(vocabulary.METADATA.search(part) for part in column.name.split(".")[:-1])
        if not is_metadata and (column.mostly(str | list | int | float) or column.turns or _holds_one_turn(column)):
            usable.append(column)
    return usable


def _holds_one_turn(column: ColumnProfile) -> bool:
    return sum(map(is_turn, column.present)) > len(column.present) / 2


def _as_part(column: ColumnProfile | None) -> ColumnProfile | None:
    """Turns in their normal form; anything else as it is."""
    return column and (column.turns or column)


def chat_column(profile: Profile) -> ColumnProfile | None:
    """The column of whole conversations."""
    chats = [column.turns for column in profile.leaves if column.turns]
    return profile.named(*TURN_COLUMNS, among=chats) or next(iter(chats), None)


def ends_in_answer(chats: ColumnProfile) -> bool:
    """Whether most of the conversations end in something else than a request."""
    requests = 0
    for turns in chats.present:
        if isinstance(turns, list) and turns and is_turn(turns[-1]):
            requests += ROLES.get(str(turns[-1].get("role") or turns[-1].get("from")).lower()) == "user"
    return requests <= len(chats.present) / 2


def prompt_column(profile: Profile) -> ColumnProfile | None:
    usable = [column for column in _usable(profile) if column.mostly(str | list) or column.turns]
    # A column called user may hold who asked, not what.
    usable = [column for column in usable if column.key != "user" or column.is_wordy]
    return _as_part(profile.named(*PROMPTS, among=usable))


def answer_column(profile: Profile) -> ColumnProfile | None:
    answer = _as_part(profile.named(*ANSWERS, among=_usable(profile)))
    if answer and answer.key == "answer" and answer.is_text_list:
        # Ways to say the same thing.
        return answer.inner("0")
    return answer


def verdict_column(profile: Profile) -> ColumnProfile | None:
    """The column that says whether each answer is a good one."""
    return profile.named(*VERDICTS, among=[column for column in profile.leaves if column.is_flag])


def surroundings(profile: Profile, prompt: ColumnProfile | None = None) -> dict[str, str]:
    """The system prompt, the tools, and what is added to a prompt."""
    system, tools = profile.named(*SYSTEMS), profile.named("tools", "functions")
    found = names(system=system and system.plain, tools=tools and (tools.adapted(Form.TOOLS) or tools))
    found |= names(chat_template_kwargs=profile.named("chat_template_kwargs"))
    if prompt and not prompt.turns:
        others = [column for column in profile.leaves if column is not prompt and not column.turns]
        filled = [column for column in others if column.present]
        found |= names(input=profile.named(*INPUTS, among=filled) or profile.named("input", among=others))
    return found


def answered(profile: Profile) -> Guess:
    """Whole conversations, or prompts with their answers."""
    chats, prompt, answer = chat_column(profile), prompt_column(profile), answer_column(profile)
    chat_is_a_part = chats is not None and chats in (prompt, answer)
    is_whole = chats is not None and chats.key in TURN_COLUMNS and ends_in_answer(chats)
    if chats and not is_whole and not prompt and answer is not chats:
        prompt = chats
    if prompt and answer and not is_whole:
        columns = names(prompt=prompt, completion=answer, history=_history(profile))
        columns |= surroundings(profile, prompt)
        why = f"{prompt.name} and {answer.name} are a prompt and its answer"
        if answer.is_text_list or answer.mostly(bool) or is_for_a_reward(prompt, answer):
            return Guess(columns)
        return Guess(columns, Evidence.HINT if answer.is_label else Evidence.NAMES, why)
    if chats:
        columns = names(messages=chats) | surroundings(profile)
        if not ends_in_answer(chats) and (chat_is_a_part or not _has_any_answer(chats)):
            return Guess(columns)
        return Guess(columns, Evidence.NAMES, f"{chats.name} holds turns with roles")
    if named := profile.named(*TURN_COLUMNS):
        return Guess(names(messages=named) | surroundings(profile))
    others = iter(profile.texts(prompt, answer))
    return Guess(names(prompt=prompt or next(others, None), completion=answer or next(others, None)))


def _history(profile: Profile) -> ColumnProfile | None:
    history = profile.named("history")
    return history and history.parsed


def _has_any_answer(chats: ColumnProfile) -> bool:
    speakers = {str(turn.get("role") or turn.get("from")).lower() for turn in chats.items if is_turn(turn)}
    return any(ROLES.get(speaker) == "assistant" for speaker in speakers)


def is_for_a_reward(prompt: ColumnProfile, answer: ColumnProfile) -> bool:
    """Whether the answer is one to check generations against, not one to imitate."""
    if answer.turns or answer.key not in ("answer", "solution"):
        return False
    if prompt.turns:
        return True
    return prompt.key in ("prompt", "problem") and answer.length < MAX_WORD_BYTES and not answer.is_label


def ranked_pair(profile: Profile) -> Guess:
    """A better and a worse answer to one prompt."""
    chosen, rejected = _as_part(profile.named(*CHOSEN)), _as_part(profile.named(*REJECTED))
    # Some sets keep a copy of the chosen conversation under messages, so a real prompt comes first.
    chats = [column.turns for column in profile.leaves if column.turns]
    prompt = prompt_column(profile) or profile.named(*TURN_COLUMNS, "context", among=chats)
    evidence = Evidence.STRUCTURE
    if not (chosen or rejected) and (ranked := _ranked_outputs(profile)):
        chosen, rejected, evidence = ranked.inner("0"), ranked.inner("1"), Evidence.NAMES
    columns = names(prompt=prompt, chosen=chosen, rejected=rejected) | surroundings(profile, prompt)
    if not (chosen and rejected) or chosen.numbers:
        return Guess(columns)
    why = f"{chosen.name} and {rejected.name} are a better and a worse answer to one prompt"
    # How the two were chosen: their scores, models and earlier versions.
    others = [column for column in profile.leaves if not values.is_within(chosen.name, column.name)]
    workings = [column for column in others if profile.kind(column) is Kind.TARGET or column.numbers]
    workings = [column for column in workings if not _may_name_the_winner(column)]
    return Guess(columns, evidence, why, workings if evidence is Evidence.STRUCTURE else ())


def _may_name_the_winner(column: ColumnProfile) -> bool:
    return column.key in ("label", "winner", "preference") and column.distinct == 2


def _ranked_outputs(profile: Profile) -> ColumnProfile | None:
    """Alpaca's layout for comparisons lists the outputs from the best down."""
    output = profile.named("output")
    if not (output and output.is_text_list and profile.named("instruction")):
        return None
    return output if len(output.inner("1").present) > len(output.present) / 2 else None


def judged_answer(profile: Profile) -> Guess:
    """One answer to each prompt, marked as good or bad."""
    chat, verdict = answered(profile), verdict_column(profile)
    flags = [column for column in profile.of_kind(Kind.TARGET, Kind.DETAIL) if column.is_flag and chat.evidence]
    columns = chat.columns | names(label=verdict or profile.named(*VERDICTS) or next(iter(flags), None))
    if not (chat.evidence and verdict) or _are_all_good(verdict):
        return Guess(columns)
    answer = profile.column(columns.get("completion") or columns["messages"])
    # Under label, a 1 beside a response often means harmful, and beside a question's answer that it is relevant.
    has_trl_layout = answer.key in ("completion", "output") or answer.turns
    is_true_or_false = verdict.mostly(bool) and answer.key != "answer"
    if verdict.key == "label" and not (has_trl_layout or is_true_or_false):
        return Guess(columns)
    why = f"{verdict.name} says whether each answer in {answer.name} is good"
    # The scores that the verdict was drawn from.
    return Guess(columns, Evidence.STRUCTURE, why, [column for column in profile.leaves if column.numbers])


def _are_all_good(verdict: ColumnProfile) -> bool:
    return verdict.is_constant and str(verdict.values[0]).lower() in ("true", "1", "1.0")


def unanswered(profile: Profile) -> Guess:
    """Prompts with no answer to imitate, but perhaps one to check against."""
    chats, prompt, answer = chat_column(profile), prompt_column(profile), answer_column(profile)
    if chats and not (prompt and prompt.turns) and chats is not answer:
        prompt = chats
    if prompt is None:
        return Guess(names(prompt=profile.main_text()))
    around = surroundings(profile, prompt)
    columns = names(prompt=prompt)
    if "system" in around:
        columns["system"] = around["system"]
    if around.get("input") == "input":
        columns["input"] = "input"
    is_answered = answer is not None and answer.filled_share > 0 and not is_for_a_reward(prompt, answer)
    if is_answered or (prompt.turns and ends_in_answer(prompt)):
        return Guess(columns)
    why = f"{prompt.name} holds prompts, with no answer to imitate"
    for_rewards = [column for column in profile.leaves if _is_named_for_a_reward(column)]
    # The reward gets every column.
    kept = for_rewards + profile.of_kind(Kind.DETAIL, Kind.BOOKKEEPING)
    if prompt.turns:
        labels = [column for column in profile.leaves if column.key == "label"]
        return Guess(columns, Evidence.NAMES, why, kept + labels)
    # Beside a plain text, a column of names or numbers may be its label.
    if prompt.key in LONE_PROMPTS and (for_rewards or not profile.of_kind(Kind.DETAIL)):
        return Guess(columns, Evidence.ONLY_TEXT, why, kept)
    return Guess(columns)


def _is_named_for_a_reward(column: ColumnProfile) -> bool:
    *holders, own = map(vocabulary.snake_case, column.name.split("."))
    # An object called answer holds answers to learn, with their other spellings.
    parts = [own, *(holder for holder in holders if holder != "answer")]
    return any(vocabulary.FOR_A_REWARD.search(part) for part in parts)
