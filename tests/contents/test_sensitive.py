"""What counts as personal data or a secret, and what does not."""

import json
import random

import invented
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from invented import CARD, EMAIL, IBAN, MOBILE, PHONE, RESIDENT, SSN, TOKEN, US_PHONE, filler, grouped

from wall_e_core.contents import redaction
from wall_e_core.contents.patterns import KINDS
from wall_e_core.contents.sensitive import find, redact, redact_text
from wall_e_core.storage.rows import to_array
from wall_e_core.storage.values import to_values

FOUND = [
    ("Write to {}.", EMAIL, "EMAIL"),
    ("邮箱是{}，谢谢", EMAIL, "EMAIL"),
    ("Write to '{}'", EMAIL, "EMAIL"),
    ('{{"body": "Hello\\n{}"}}', EMAIL, "EMAIL"),
    ("It is {} 24 hours a day", PHONE, "PHONE"),
    ("Room 12 {}", US_PHONE, "PHONE"),
    ("Tel: {}", "0" + PHONE[4:], "PHONE"),
    ("请找王先生{}。", MOBILE, "PHONE"),
    ("{}", "+86" + MOBILE, "PHONE"),
    ("Use {} 12/29", grouped(CARD), "CARD_NUMBER"),
    ("My card number is {}.", CARD, "CARD_NUMBER"),
    ("Send it to {} BIC follows", grouped(IBAN), "IBAN"),
    ("({})", IBAN, "IBAN"),
    ("Mine is {}.", SSN, "ID_NUMBER"),
    ("SSN {}", SSN.replace("-", ""), "ID_NUMBER"),
    ("身份证号{}。", RESIDENT, "ID_NUMBER"),
    ("ID number: {}", RESIDENT, "ID_NUMBER"),
    ("HF_TOKEN={}", TOKEN, "API_KEY"),
    ("密钥{}请保密", "sk-proj-" + filler(48), "API_KEY"),
    ("{}", "sk-ant-api03-" + filler(90), "API_KEY"),
    ("https://{}@github.com/a", "ghp_" + filler(36), "API_KEY"),
    ("{}", "AKIA" + filler(16).upper(), "API_KEY"),
    ("aws_secret_access_key = {}", filler(40), "API_KEY"),
    ("?key={}&q=1", "AIza" + filler(35), "API_KEY"),
    ("{}", "xoxb-1212121212-" + filler(24), "API_KEY"),
    ("Here:\n{}\nKeep it safe.", invented.PRIVATE_KEY, "PRIVATE_KEY"),
    ('"{}"', json.dumps(invented.PRIVATE_KEY)[1:-1], "PRIVATE_KEY"),
    ("Cut short: {}", f"{invented.KEY_HEADER}\n{filler(64)}\n{filler(6)}", "PRIVATE_KEY"),
]
QUIET = [
    "6000-600-150-1200 = 4050",
    f"So 2 * {MOBILE} is even",
    f"The total is {MOBILE}.",
    f"总额为{MOBILE}元",
    f"订单号：{MOBILE}",
    f"Order {CARD} has shipped",
    f"pi is about 3.{CARD}",
    f"Part no. {SSN}",
    "From 2019-03-14 to 2020-11-02 12:30:45, call 01.02.2020 10 times",
    "ISBN 978-3-16-148410-0, at 192.168.100.200",
    "x = 12 +4420794609",
    "123e4567-e89b-12d3-a456-426614174000",
    "someone@example.com, icon@2x.png, git@github.com:a/b, y = x@self.weight, postgres://me:pw@db.host.com",
    "sk-learn-is-a-library-for-machine-learning",
    "hf_" + "x" * 34,
    f"if line.startswith('{invented.KEY_HEADER}'):",
    "card " + CARD[:-1] + str((int(CARD[-1]) + 1) % 10),
    IBAN[:-1] + "4",
    RESIDENT[:-2] + "2" + RESIDENT[-1],
    "000" + SSN[3:],
]


@pytest.mark.parametrize(("frame", "value", "placeholder"), FOUND, ids=range(len(FOUND)))
def test_the_value_and_nothing_else_is_replaced(frame, value, placeholder):
    expected = frame.format(f"[{placeholder}]")
    assert redact_text(frame.format(value)) == expected
    assert redaction.redact(pa.array([frame.format(value)]), "text").to_pylist() == [expected]


@pytest.mark.parametrize("text", QUIET, ids=range(len(QUIET)))
def test_lookalikes_stay_quiet(text):
    assert find(text) == []


@pytest.mark.parametrize("digits", [9, 10, 11, 13, 16, 18, 19])
def test_columns_of_ids_and_sums_stay_quiet(digits):
    chance = random.Random(digits)
    numbers = [chance.randrange(10 ** (digits - 1), 9 * 10 ** (digits - 1)) for _ in range(500)]
    assert redaction.scan(pa.array(numbers), "id") == {}
    assert redaction.scan(pa.array(map(str, numbers)), "user_id") == {}
    assert redaction.scan(pa.array([f"The answer is {number}." for number in numbers]), "text") == {}


def test_a_series_of_numbers_is_tried_only_at_its_start():
    announced = KINDS[-1].pattern
    series = "Readings: " + "1 2 " * 100
    assert announced.search(series).start() == len("Readings: ")
    assert announced.search(series, len("Readings: 1")) is None
    assert redact_text(f"{series}then call 0{PHONE[4:]}") == f"{series}then call [PHONE]"


def test_a_whole_number_counts_under_a_telling_name_and_becomes_null():
    column = pa.array([int(MOBILE), 7])
    assert redaction.redact(column, "手机").to_pylist() == [None, 7]
    assert redaction.redact(column, "views") == column


def test_keys_with_one_placeholder_stay_apart():
    assert redact({EMAIL: 1, "a" + EMAIL: 2}) == {"[EMAIL]": 1, "[EMAIL] 2": 2}


@pytest.mark.parametrize(
    ("cell", "kind"),
    [
        (EMAIL, pa.large_string()),
        (EMAIL, pa.dictionary(pa.int8(), pa.string())),
        ([EMAIL], pa.list_(pa.string(), 1)),
        ([EMAIL], pa.large_list(pa.string())),
        ([("to", EMAIL)], pa.map_(pa.string(), pa.string())),
    ],
    ids=range(5),
)
def test_every_arrow_type_is_searched_and_kept(cell, kind):
    column = pa.array([None, cell, None, cell], kind)[1:]
    assert list(redaction.scan(column, "x").values()) == [{0, 2}]
    after = redaction.redact(column, "x")
    assert (after.type, after.to_pylist()) == (kind, [redact(cell), None, redact(cell)])


CELLS = st.recursive(
    st.sampled_from([None, 3, "plain", f"to {EMAIL}", f"猫\n{TOKEN}", f'"{PHONE}"']),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=6,
)


@given(st.lists(CELLS, min_size=1, max_size=4))
def test_at_any_depth_what_is_found_is_what_is_redacted(cells):
    column = to_array(cells)
    after = redaction.redact(column, "x")
    holding = {at for at, cell in enumerate(cells) if any(value in repr(cell) for value in (EMAIL, TOKEN, PHONE))}
    assert set().union(*redaction.scan(column, "x").values()) == holding
    assert (after.type, to_values(after)) == (column.type, redact(cells))
    assert redaction.scan(after, "x") == {}
