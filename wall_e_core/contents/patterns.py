"""The kinds of personal data and of secret: what each looks like, and what confirms it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal

Code = Literal["personal-data", "secret"]

# A value starts after anything but a letter or a digit. The \n of JSON inside a string is no letter.
WORD_START = r"(?:(?<![A-Za-z0-9\\])|(?<=\\[nrt])|(?<=\\)(?![nrt]))"
WORD_END = r"(?![A-Za-z0-9])"
# Nor is a number a part of a longer one, such as 0.4111 or 12-345, or of a path.
NUMBER_START = WORD_START + r"(?<![0-9][.-])(?<![A-Za-z0-9]_)(?<![A-Za-z]/)"
NUMBER_END = WORD_END + r"(?![.-][0-9])"

PHONE_WORDS = re.compile(
    r"phone|mobile|whatsapp|(?<![a-z])(?:tel|cell|call|ring|dial|fax|contact|sms|reach)(?![a-z])"
    r"|电话|電話|手机|手機|联系|聯繫|致电|拨打|热线|传真|微信",
    re.IGNORECASE,
)
CARD_WORDS = re.compile(r"card|visa|amex|credit|debit|(?<![a-z])(?:pay|charge|cc|pan)(?![a-z])|卡|付款", re.IGNORECASE)
SSN_WORDS = re.compile(r"(?<![a-z])ssn|social.security", re.IGNORECASE)
RESIDENT_WORDS = re.compile(r"身份|证件|證件|identity|id.?(?:card|n)|resident|citizen|national", re.IGNORECASE)
# What stands just before a number that names a thing, or is a sum.
THING_BEFORE = re.compile(
    r"(?:(?<![a-z])(?:id|order|invoice|tracking|serial|part|sku|isbn|ref|reference|ticket|timestamp)"
    r"|订单|单号|编号|流水号|序列号|[0-9] ?[=*×÷^]|[$€£¥￥])"
    r"(?:[\s_:：#\"'是为号]|number|no\.?|is)*$",
    re.IGNORECASE,
)
SUM_AFTER = re.compile(r" ?(?:[=*×÷^%元万亿个吨米]|[+−/-] [0-9]|美元|人民币)")
SUM_BEFORE = re.compile(r"[0-9] [+−/-] $")
IDEOGRAPH = re.compile(r"[\u4e00-\u9fff]")
# Where a number without a country's code is tried, if a word beside it says that it is a phone number.
PHONE_REGIONS = ("US", "CN", "GB", "DE", "FR", "IN", "AU", "JP", "KR")
CARD_ISSUERS = re.compile(
    r"4\d{15}|(?:5[1-5]|2[3-6]|22(?=[2-9])|27(?=[0-2])|35|65)\d{14}|3[47]\d{13}|3[068]\d{12}|6011\d{12}|62\d{14,17}"
)
# Besides those of countries. Any other ending is more often code or a file, as in a@self.weight and icon@2x.png.
GENERIC_DOMAINS = re.compile(
    r"com|org|net|edu|gov|mil|int|info|biz|name|pro|app|dev|xyz|top|vip|club|online|site|tech|shop|store|cloud"
    r"|email|live|blog|work|wang|ltd|group|agency|studio|media|asia|mobi|uk|eu|su"
)
MADE_UP_ADDRESS = re.compile(
    r"[@.](?:example[\w-]*|(?:your|my|some)?-?(?:domain|company|website)|test|sample)\.[a-z.]+$"
    r"|^(?:git|no-?reply|(?:your|my)[._-]?(?:e?mail|name|username)\w*)@"
)
MADE_UP_KEY = re.compile(r"x{6}|X{6}|0{12}|EXAMPLE|(?i:your[_-]?(?:api|key|token|secret|access))")
# A longer run of letters is taken for a key.
LONGEST_WORD = 19
URL_LOGIN = re.compile(r"://[^\s/]*$")


@dataclass(frozen=True)
class Candidate:
    """Text of the right shape, with what stands around it."""

    value: str
    before: str
    """Starts with the name of its column or field."""
    after: str
    alone: bool
    """Whether it is all that its cell holds."""

    @property
    def digits(self) -> str:
        return re.sub(r"[^0-9]", "", self.value)

    @property
    def is_bare(self) -> bool:
        return self.value.isdigit()

    def is_near(self, words: re.Pattern[str]) -> bool:
        return bool(words.search(self.before) or words.search(self.after))

    @property
    def is_sum_or_id(self) -> bool:
        return bool(THING_BEFORE.search(self.before) or SUM_BEFORE.search(self.before) or SUM_AFTER.match(self.after))


@dataclass(frozen=True, kw_only=True)
class SensitiveKind:
    placeholder: str
    noun: str
    code: Code
    shape: str
    """In the syntax that RE2 and Python share. A group named `value` narrows what is replaced."""
    confirm: Callable[[Candidate], bool]
    start: str = WORD_START
    end: str = WORD_END
    """These two are for Python alone."""
    grouped: bool = False
    """Whether it is written in groups, so that the shape may take in a word or a number that follows."""

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(f"{self.start}(?:{self.shape}){self.end}", re.ASCII)


@cache
def _country_domains() -> frozenset[str]:
    import pycountry

    return frozenset(country.alpha_2.lower() for country in pycountry.countries)


def _is_email(found: Candidate) -> bool:
    address = found.value.lower()
    if MADE_UP_ADDRESS.search(address) or URL_LOGIN.search(found.before):
        return False
    is_call = found.after.startswith("(") and "@self." in address
    ending = address.rpartition(".")[2]
    return not is_call and (ending in _country_domains() or bool(GENERIC_DOMAINS.fullmatch(ending)))


def _is_number_in(region: str | None, text: str) -> bool:
    import phonenumbers

    try:
        number = phonenumbers.parse(text, region)
    except phonenumbers.NumberParseException:
        return False
    return phonenumbers.is_valid_number(number)


def _is_international_phone(found: Candidate) -> bool:
    is_decimal = found.value.count(".") == 1 and " " not in found.value
    is_added = bool(re.search(r"[0-9)] ?$", found.before)) and not found.is_near(PHONE_WORDS)
    return not (is_decimal or is_added or found.is_sum_or_id) and _is_number_in(None, found.value)


def _is_american_phone(found: Candidate) -> bool:
    return not found.is_sum_or_id and _is_number_in("US", found.value)


def _is_chinese_mobile(found: Candidate) -> bool:
    in_chinese = not found.alone and found.is_near(IDEOGRAPH)
    is_meant = in_chinese or "-" in found.value or found.is_near(PHONE_WORDS)
    return is_meant and not found.is_sum_or_id and _is_number_in("CN", found.value)


def _is_announced_phone(found: Candidate) -> bool:
    """Too many numbers are valid somewhere, so the word must stand just before it, with no other number between."""
    since_last_number = re.split(r"[0-9]", found.before)[-1]
    if not PHONE_WORDS.search(since_last_number) or found.is_sum_or_id:
        return False
    if found.digits.startswith("0"):
        is_date = bool(re.match(r"\d\d[.-]\d\d[.-]\d{4}(?!\d)", found.value))
        return not is_date and any(_is_number_in(region, found.value) for region in PHONE_REGIONS)
    return _is_number_in("US", found.value)


def _is_card(found: Candidate) -> bool:
    from stdnum import luhn

    if not (CARD_ISSUERS.fullmatch(found.digits) and luhn.is_valid(found.digits)) or found.is_sum_or_id:
        return False
    # One number in ten passes the checksum, so it takes a card's grouping, or a word, as well.
    in_a_series = re.search(r"[0-9]{4} $", found.before) or re.match(r" [0-9]{4}(?![0-9/])", found.after)
    return found.is_near(CARD_WORDS) or not (found.is_bare or in_a_series)


def _is_iban(found: Candidate) -> bool:
    from stdnum import iban

    return iban.is_valid(found.value, check_country=False)


def _is_social_security_number(found: Candidate) -> bool:
    from stdnum.us import ssn

    is_meant = found.is_near(SSN_WORDS) or ("-" in found.value and not found.is_sum_or_id)
    return is_meant and ssn.is_valid(found.digits)


def _is_resident_number(found: Candidate) -> bool:
    from stdnum.cn import ric
    from stdnum.exceptions import ValidationError

    if found.alone and found.is_sum_or_id and not found.is_near(RESIDENT_WORDS):
        return False
    # Not ric.is_valid: it refuses the codes of counties that its list lacks.
    try:
        ric.get_birth_date(found.value)
    except ValidationError:
        return False
    return ric.calc_check_digit(found.value) == found.value[-1].upper()


def _is_key(found: Candidate) -> bool:
    """Not a stand-in, nor words joined by hyphens."""
    longest = max(re.split(r"[_.-]", found.value), key=len)
    is_word = longest.isalpha() and (longest.islower() or longest.istitle()) and len(longest) <= LONGEST_WORD
    return not (is_word or MADE_UP_KEY.search(found.value) or len(set(longest)) == 1)


def _has_key_material(found: Candidate) -> bool:
    """Code that only names the header, in quotes, holds no key."""
    is_header_alone = re.fullmatch(f"-----BEGIN {KEY_NAME}", found.value)
    return not (is_header_alone and found.after.startswith(("'", '"', "`")))


API_KEYS = (
    r"hf_[A-Za-z0-9]{30,}",
    r"sk-[A-Za-z0-9_-]{20,}",  # OpenAI, Anthropic, DeepSeek and others.
    r"gh[pousr]_[A-Za-z0-9]{36,}|github_pat_[A-Za-z0-9_]{40,}|glpat-[A-Za-z0-9_-]{20,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",  # AWS
    r"AIza[A-Za-z0-9_-]{35}",  # Google
    r"xox[abeprs]-[0-9]+-[A-Za-z0-9-]{10,}",  # Slack
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{20,}",  # Stripe
    r"SG\.[A-Za-z0-9_-]{22}\.[A-Za-z0-9_-]{43}",  # SendGrid
    r"npm_[A-Za-z0-9]{36}|pypi-AgE[A-Za-z0-9_-]{50,}",
    r"gsk_[A-Za-z0-9]{48,}|xai-[A-Za-z0-9]{60,}|r8_[A-Za-z0-9]{37}",  # Groq, xAI, Replicate
    r"LTAI[A-Za-z0-9]{12,20}|AKID[A-Za-z0-9]{32}",  # Alibaba Cloud, Tencent Cloud
    r"eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{20,}",  # A signed JSON Web Token
)
AWS_SECRET = r"(?i:secret_?access_?key)[\"' ]*[:=][\"' ]*(?P<value>[A-Za-z0-9/+]{40})"
KEY_NAME = r"[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
BREAK = r"(?:[ \t]*(?:\r?\n|\\r|\\n))+[ \t]*"
# To the closing line or, of a key that was cut short, over its lines of Base64.
PRIVATE_KEY = (
    rf"-----BEGIN {KEY_NAME}(?:(?:[A-Za-z0-9+/=\s\\:,.()]|-[A-Za-z0-9])*-----END {KEY_NAME}"
    rf"|(?:{BREAK}[A-Za-z0-9+/=]{{16,}})*(?:{BREAK}[A-Za-z0-9+/=]+)?)"
)
EMAIL = r"[A-Za-z0-9][A-Za-z0-9._%+'-]{0,63}@(?:[A-Za-z0-9-]+\.)+(?:[a-z]{2,}|[A-Z]{2,})"
CARD = r"[2-6]\d{13,18}|[2-6]\d{3}(?:[ -]\d{4}){3}(?:[ -]\d{3})?|3\d{3}[ -]\d{6}[ -]\d{4,5}"
RESIDENT_NUMBER = r"(?:1[1-5]|2[1-3]|3[1-7]|4[1-6]|5[0-4]|6[1-5]|71|8[1-3])\d{4}(?:19|20)\d{9}[0-9Xx]"


def _number(placeholder: str, noun: str, shape: str, confirm: Callable[[Candidate], bool]) -> SensitiveKind:
    return SensitiveKind(
        placeholder=placeholder,
        noun=noun,
        code="personal-data",
        shape=shape,
        confirm=confirm,
        start=NUMBER_START,
        end=NUMBER_END,
        grouped=True,
    )


# Where two overlap, the earlier in this list wins.
KINDS = (
    SensitiveKind(
        placeholder="PRIVATE_KEY",
        noun="private key",
        code="secret",
        shape=PRIVATE_KEY,
        confirm=_has_key_material,
        start="",
        end="",
    ),
    SensitiveKind(placeholder="API_KEY", noun="API key", code="secret", shape="|".join(API_KEYS), confirm=_is_key),
    SensitiveKind(placeholder="API_KEY", noun="API key", code="secret", shape=AWS_SECRET, confirm=_is_key, start=""),
    SensitiveKind(placeholder="EMAIL", noun="email address", code="personal-data", shape=EMAIL, confirm=_is_email),
    _number("IBAN", "IBAN", r"[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?", _is_iban),
    _number("ID_NUMBER", "Chinese identity number", RESIDENT_NUMBER, _is_resident_number),
    _number("CARD_NUMBER", "payment card number", CARD, _is_card),
    _number("ID_NUMBER", "US Social Security number", r"\d{3}[ -]\d\d[ -]\d{4}|\d{9}", _is_social_security_number),
    _number("PHONE", "phone number", r"\+[1-9](?:[ .()-]{0,2}\d){7,14}", _is_international_phone),
    _number("PHONE", "phone number", r"(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}", _is_american_phone),
    _number("PHONE", "phone number", r"(?:86[ -]?)?1[3-9]\d[ -]?\d{4}[ -]?\d{4}", _is_chinese_mobile),
    replace(
        _number("PHONE", "phone number", r"\(?\d(?:\)?[ .-]?\d){9,11}", _is_announced_phone),
        # No word announces what directly follows a number. This spares trying each place in a long series.
        start=NUMBER_START + r"(?<![0-9] )",
    ),
)
# Every kind's shape holds a match of this, which RE2 finds in one quick pass.
SUSPECT = "|".join(
    [
        r"PRIVATE KEY",
        *API_KEYS,
        r"(?i:secret_?access_?key)",
        r"@[A-Za-z0-9-]+\.[A-Za-z0-9]",
        r"[A-Z]{2}\d\d ?[A-Z0-9]{4} ?[A-Z0-9]{4}",
        r"\d(?:[ .()-]{0,2}\d){7}",
    ]
)
