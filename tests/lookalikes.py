"""Made-up rows in the layouts of well-known datasets. A layout is written as `column:kind, column:kind`."""

import json
import random

SENTENCE = "the a river of stone and light it is that we walked to town with bread for you"
WORDS = SENTENCE.split()
GERMAN = ["über", "Flüsse", "gehen", "wir", "zur", "Stadt", "mit", "Brot", "für", "dich", "schön"]


def makers(draw):
    """Each kind of value. Some kinds share a row's passage, question or answer."""

    def text(count=12, words=WORDS):
        return " ".join(draw.choices(words, k=count))

    def turns(*contents):
        return [{"role": ("user", "assistant")[at % 2], "content": content} for at, content in enumerate(contents)]

    passage, question, answer, digit = text(60), text(), text(30), draw.randrange(4)
    words, four = text(8).split(), [text(4) for _ in range(4)]
    first = passage.split()[0]
    return {
        "text": text,
        "prose": lambda: text(80),
        "long": lambda: passage,
        "span": lambda: passage[20:45],
        "squad": lambda: {"text": [passage[20:45]], "answer_start": [20]},
        "wrong squad": lambda: {"text": [passage[20:45]], "answer_start": [1]},
        "title": lambda: text(4),
        "asked": lambda: question,
        "answered": lambda: answer,
        "answer's end": lambda: answer[-12:],
        "rendered": lambda: f"### Instruction:\n{question}\n### Response:\n{answer}",
        "same": lambda: "You are a helpful assistant who answers briefly.",
        "blank": lambda: "",
        "german": lambda: text(12, GERMAN),
        "chinese": lambda: "".join(draw.choices("山水风云日月花草", k=14)),
        "word": lambda: draw.choice(WORDS) + str(draw.randrange(9999)),
        "name": lambda: "".join(draw.choices("abcdefghijklmnop", k=7)),
        "id": lambda: draw.randrange(10**9),
        "hash": lambda: f"{draw.getrandbits(128):032x}",
        "url": lambda: f"https://example.org/{draw.randrange(10**6)}",
        "date": lambda: f"2021-0{draw.randint(1, 9)}-1{draw.randrange(9)}T10:{draw.randint(10, 59)}:00Z",
        "count": lambda: draw.randrange(400),
        "bit": lambda: draw.randrange(2),
        "bool": lambda: draw.random() < 0.5,
        "true": lambda: True,
        "class": lambda: draw.choice(["red", "green", "blue"]),
        "sentiment": lambda: draw.choice(["positive", "negative"]),
        "yes": lambda: draw.choice(["yes", "no", "maybe"]),
        "digit": lambda: digit,
        "digit's name": lambda: ["north", "east", "south", "west"][digit],
        "digit text": lambda: str(draw.randrange(4)),
        "one or two": lambda: draw.choice("12"),
        "stars": lambda: draw.randint(1, 5),
        "letter": lambda: draw.choice("ABCD"),
        "letters": lambda: draw.sample("ABCD", 2),
        "float": lambda: draw.randrange(50) / 10,
        "share": lambda: round(draw.random(), 3),
        "classes": lambda: draw.sample(range(20), draw.randint(1, 3)),
        "joined": lambda: "|".join(draw.sample(["drama", "comedy", "war", "crime"], draw.randint(1, 3))),
        "joined ids": lambda: ",".join(map(str, draw.sample(range(28), draw.randint(1, 2)))),
        "scores": lambda: {name: round(draw.random(), 2) for name in ("joy", "awe", "fear")},
        "one hot": lambda: {"POS": float(digit > 1), "NEG": float(digit <= 1)},
        "fasttext": lambda: f"__label__{digit} {text()}",
        "four": lambda: four,
        "one of four": lambda: four[digit],
        "four as text": lambda: str(four),
        "four floats": lambda: [draw.random() for _ in range(4)],
        "four bools": lambda: [draw.random() < 0.5 for _ in range(4)],
        "names": lambda: [draw.choice(WORDS) + str(draw.randrange(9999)) for _ in range(2)],
        "lettered": lambda: {"text": four, "label": list("ABCD")},
        "by letter": lambda: dict(zip("ABCD", four, strict=True)),
        "passages": lambda: [{"title": text(3), "text": text(40)} for _ in range(2)],
        "rated answers": lambda: [{"response": text(), "score": draw.random()} for _ in range(3)],
        "words": lambda: words,
        "words as text": lambda: " ".join(words),
        "tags": lambda: draw.choices(range(9), k=8),
        "tag": lambda: draw.choice(["O", "B-LOC", "I-LOC"]),
        "tags as text": lambda: " ".join(draw.choices(["O", "B-LOC"], k=8)),
        "spans": lambda: [{"start": 0, "end": len(first), "label": draw.choice(["PER", "LOC"])}],
        "word spans": lambda: [{"start": draw.randrange(4), "end": 5, "type": "PER"}],
        "review": lambda: draw.choice(["accept"] * 8 + ["reject", "ignore"]),
        "turns": lambda: turns(question, answer),
        "other turns": lambda: turns(question, text()),
        "turns as text": lambda: str(turns(question, answer)),
        "request": lambda: turns(question),
        "reply": lambda: turns(question, answer)[1:],
        "speakers": lambda: [{"from": name, "value": text()} for name in ("Ada", "Bo")],
        "role": lambda: draw.choice(["prompter", "assistant"]),
        "picture": lambda: f"img/{draw.randrange(10**6)}.jpg",
        "sound": lambda: f"clips/{draw.randrange(10**6)}.mp3",
        "bytes": lambda: {"bytes": draw.randbytes(9), "path": None},
        "placeholder": lambda: turns(f"<image>\n{question}", answer),
        "sometimes": lambda: text(20) if draw.random() < 0.1 else "",
        "word in long": lambda: " ".join(passage.split()[3:6]),
        "rule": lambda: draw.choice(["Is it about money or debts?", "Does it name a town or a river?"]),
        "false": lambda: False,
        "stance": lambda: draw.choice(["FAVOR", "AGAINST", "NONE"]),
        "two words": lambda: text(2),
        "minus one": lambda: -1,
        "sign": lambda: draw.choice([-1, 1]),
        "thumb": lambda: draw.choice(["good", "bad"]),
        "votes": lambda: [draw.randrange(3) for _ in range(5)],
        "four names": lambda: ["".join(draw.choices("abcdefghijklmnop", k=6)) for _ in range(4)],
        "relations": lambda: [{"from_id": 1, "to_id": 2, "type": draw.choice(["in", "of"])}],
        "row as text": lambda: json.dumps({"question": question, "answer": answer}),
        "tab pair": lambda: f"{text()}\t{text(12, GERMAN)}",
    }


def rows_like(layout, count=120, seed=0):
    draw, rows = random.Random(seed), []
    for _ in range(count):
        kinds, row = makers(draw), {}
        for name, kind in (field.split(":") for field in layout.split(", ")):
            *parents, key = name.split(".")
            holder = row
            for parent in parents:
                holder = holder.setdefault(parent, {})
            holder[key] = kinds[kind]()
        rows.append(row)
    return rows
