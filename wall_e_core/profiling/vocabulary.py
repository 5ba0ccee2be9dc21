"""What people call their columns. Each pattern is searched for in a name written as `snake_case`."""

import re


def snake_case(name: str) -> str:
    """A name in the one spelling that the patterns know.

    >>> snake_case("answerKey"), snake_case(" Review Text"), snake_case("_input-hash")
    ('answer_key', 'review_text', 'input_hash')
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", spaced.lower()).strip("_")


def _exactly(words: str) -> re.Pattern[str]:
    return re.compile(f"^({'|'.join(words.split())})$")


def _ending_in(words: str) -> re.Pattern[str]:
    return re.compile(f"(^|_)({'|'.join(words.split())})(_?[0-9]+)?$")


def _holding(words: str) -> re.Pattern[str]:
    return re.compile(f"(^|_)({'|'.join(words.split())})(_|[0-9]|$)")


# What the readers, pandas and R call a column that has no name.
UNNAMED = _exactly(r"(column|col|field|unnamed|[a-z])?_?[0-9]+ value")

# Bookkeeping, however wordy its values are.
IDENTIFIER = _ending_in("""
    ids? qid pid uid guid uuid idx index ind key hash checksum sha md5 urls? uri link permalink path file filename
    date time timestamp datetime utc ts at on by created updated modified agent location address email timezone
    licen[cs]es? unnamed
""")
# Bookkeeping, unless it holds free text.
BOOKKEEPING = _ending_in("""
    source src origin dataset corpus collection subset split partition fold shard chunk batch dump snapshot crawl
    version revision rev release commit run job project session status state task stage round iteration epoch seed step
    annotators? annotations? labell?ers? reviewers? raters? workers? owner creator editor user username team vendor
    tool pipeline model generator method provider platform host site repo name ext extension format encoding
    year month day hour week duration latency elapsed ms seconds priority order position offset line row page no num
    number seq size bytes chars words tokens len length count total weight confidence conf perplexity ppl
    fraction ratio temperature usage reason region country downloads views likes retweets upvotes downvotes ups downs
    reviewed verified validated checked approved deleted archived active processed exported synthetic published
    edited locked public private visible labell?ed annotated skip skipped cancelled flagged migrated imported
    turns?
""")
BOOKKEEPING_START = re.compile(r"^(n|num|nb|total|max|min|avg|mean|allow|cancelled|unresolved|inner)_")
BOOKKEEPING_SCORE = re.compile(r"(language|lang|quality|confidence|dedup|rouge|bleu)_(score|prob|probability)s?$")
# Whatever lies within a column of this name is bookkeeping, unless it is named as a target.
METADATA = _exactly("meta metadata info extra extra_info stats provenance predictions drafts usage")

THE_LABEL = _exactly("labels? gold_label gold target y class label_id class_id class_index label_ids 标签")
LABEL = re.compile(
    _holding("""
        labels? class classes classification target intents? sentiment polarity emotions? stance verdict judge?ment
        cats duplicate paraphrase spam toxic sarcastic sarcasm irony humou?r hate hateful offensive clickbait fake
        relevant relevance acceptable acceptability entailment
    """).pattern
    + "|^y$|标签|类别|分类|情感"
)
OF_ONE_TEXT = _holding("intents? sentiment polarity emotions?")
# Words that end a name such as label_source, which tells of the label and is not one.
ABOUT_A_LABEL = _ending_in("""
    at by date time source version confidence conf count lang language url path file model reason len length
    answer_type
""")
# The label where there is no other; else a description.
TOPIC = _holding("category categories topics? genres? subject tags? type")
# As often a description as a label.
DOUBTFUL = _ending_in("""
    lang language locale authors? speaker sender domain subreddit publisher channel level difficulty
""")
SCORE = _ending_in("scores? ratings? stars? similarity sim relatedness reward grade overall 评分")
# What says that an answer is good or bad, or which of several is best.
PREFERENCE = _holding("""
    chosen rejected winner preference preferred better rank ranking vote votes feedback thumbs kto desirable
    correct correctness good bad safe safer unsafe helpful helpfulness harmful accepted success passed
    liked upvoted hallucinated hallucination
""")
GOODNESS = _exactly("label kto_tag (is_)?(desirable|good|correct) thumbs_up")
WRITTEN = _holding("target tgt highlights")
ANSWER = _holding("answers? outputs? completions? responses? solutions? reply summary translation truth")
FOR_A_REWARD = _exactly("""
    (final_|expected_|gold_)?answer solution ground_?truth reward_model tests? test_cases verification_info
""")
CHOICE = re.compile(r"^([a-j]|(ending|choice|option|answer|ans|sol|opt|op)_?[0-9a-j])$")
CHOICES = _holding("choices? options? endings? candidates? distractors?")
POSITIVE = _exactly("(pos|positives?)(_(passages?|ctxs|docs?|documents?|texts?|contexts?))?")
NEGATIVE = _exactly("(hard_)?(negs?|negatives?)(_(passages?|ctxs|docs?|documents?|texts?|contexts?))?_?[0-9]*")
LANGUAGE = re.compile(
    r"(text_|sentence_)?([a-z]{2}(_[a-z]{2,4})?|[a-z]{3}_[a-z]{4}|eng|deu|fra|spa|zho|jpn|rus|ita|por|kor|ara|hin"
    r"|english|french|german|spanish|chinese|japanese|russian|italian|portuguese|korean|arabic|hindi)(_text|_sentence)?"
)
# A short part of the input: what in a text its label is about.
FOCUS = _exactly("""
    aspect(_term|_category)? term entity_?[12]? head tail subj obj object e[12] target_(word|entity) mention
    word phrase pronoun span_?[12]?(_text)?
""")
# Input, even if it is short or many rows share it.
ASKED = _exactly("query search_term question hypothesis claim")
REASONING = _holding("reasoning thinking thoughts? cot")
DEBATED = _ending_in("target topic motion subject")
TARGET_LANGUAGE = _exactly("(target|tgt|trg|to)_lang(uage)?")
KEYWORDS = _ending_in("keywords? hashtags?")
# Flags of a workflow, which beside an answer may say that it is a bad one.
REVIEW = _ending_in("approved flagged verified validated")

HEADING = _ending_in("title headline heading subject section")
EXPLANATION = _holding("explanations? exp rationale justification support fact hint lecture evidence_text")
# The end of a name such as sentence1_parse, whose column is another form of sentence1.
OTHER_FORM = _ending_in("parse toks tokens tokenized lemmas html raw clean cleaned normalized original orig")
MEDIA = _exactly("images? img imgs photos? audios? videos? (image|img|photo|audio)_(id|name|file|filename|path)")
CAPTION = _ending_in("captions? alt_text")
DECORATION = _holding("avatar profile thumbnail icon logo")
