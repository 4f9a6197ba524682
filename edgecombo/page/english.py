"""How the page shows English to a child: familiar spellings, example words and pictures."""

from typing import NamedTuple


class Spelling(NamedTuple):
    letters: str
    example: str
    picture: str = ""


# By ARPAbet phone, in the order of the page's list.
SPELLINGS = {
    "ae": Spelling("a", "cat", "🐱"),
    "b": Spelling("b", "bus", "🚌"),
    "d": Spelling("d", "dog", "🐶"),
    "eh": Spelling("e", "egg", "🥚"),
    "f": Spelling("f", "fish", "🐟"),
    "g": Spelling("g", "goat", "🐐"),
    "hh": Spelling("h", "hat", "🎩"),
    "ih": Spelling("i", "pig", "🐷"),
    "jh": Spelling("j", "juice", "🧃"),
    "k": Spelling("k", "key", "🔑"),
    "l": Spelling("l", "leaf", "🍃"),
    "m": Spelling("m", "milk", "🥛"),
    "n": Spelling("n", "nose", "👃"),
    "aa": Spelling("o", "sock", "🧦"),
    "p": Spelling("p", "pear", "🍐"),
    "r": Spelling("r", "rain", "🌧️"),
    "s": Spelling("s", "sun", "☀️"),
    "t": Spelling("t", "tent", "⛺"),
    "ah": Spelling("u", "duck", "🦆"),
    "v": Spelling("v", "van", "🚐"),
    "w": Spelling("w", "web", "🕸️"),
    "y": Spelling("y", "yarn", "🧶"),
    "z": Spelling("z", "zebra", "🦓"),
    "ch": Spelling("ch", "cheese", "🧀"),
    "sh": Spelling("sh", "ship", "🚢"),
    "th": Spelling("th", "thumb", "👍"),
    "dh": Spelling("th", "this", "👉"),
    "ng": Spelling("ng", "ring", "💍"),
    "zh": Spelling("zh", "vision", "👀"),
    "ey": Spelling("ay", "play", "🎲"),
    "iy": Spelling("ee", "bee", "🐝"),
    "ay": Spelling("igh", "light", "💡"),
    "ow": Spelling("oa", "boat", "⛵"),
    "uw": Spelling("oo", "moon", "🌙"),
    "uh": Spelling("oo", "book", "📖"),
    "ao": Spelling("aw", "paw", "🐾"),
    "aw": Spelling("ow", "cow", "🐮"),
    "oy": Spelling("oy", "toy", "🧸"),
    "er": Spelling("er", "tiger", "🐯"),
}
# These cannot be held, so a vowel follows when they are said alone: "buh".
BRIEF = frozenset({"b", "ch", "d", "g", "hh", "jh", "k", "p", "t", "w", "y"})

PICTURES = {spelling.example: spelling.picture for spelling in SPELLINGS.values()} | {
    "apple": "🍎",
    "ball": "⚽",
    "banana": "🍌",
    "bed": "🛏️",
    "bird": "🐦",
    "cake": "🎂",
    "car": "🚗",
    "frog": "🐸",
    "house": "🏠",
    "mouse": "🐭",
    "rabbit": "🐰",
    "sheep": "🐑",
    "shoe": "👟",
    "snake": "🐍",
    "star": "⭐",
    "three": "3️⃣",
    "train": "🚂",
    "tree": "🌳",
}
FIRST_WORDS = (
    "ship, sheep, sun, fish, cat, hat, bus, duck, pig, cow, bee, key, moon, book, boat, shoe, "
    "cheese, thumb, ring, van, tree, three, snake, frog"
)
