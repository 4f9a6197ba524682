"""Build the English lexicon's data: pack CMUdict, and train and score the letter-to-sound model.

    python recipes/english_lexicon.py [--score-only]

Needs torch, and pocketsphinx for its copy of CMUdict. One word in 25 is held out for the score.
"""

import argparse
import random
import re
import time
import zlib
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pocketsphinx
import torch
from torch import nn

from edgecombo_runtime.lexicon import arpabet, cmudict, g2p
from edgecombo_runtime.lexicon.files import read_entries

EMBEDDING, STATE, HISTORY_EMBEDDING, HIDDEN = 40, 128, 24, 256
BATCH_WORDS = 128
PHONE_COUNT = len(arpabet.PHONES)
# A chunk's code: 0 for no phone, then the single phones, then the pairs.
CHUNKS = ["", *arpabet.PHONES, *(f"{a} {b}" for a in arpabet.PHONES for b in arpabet.PHONES)]
MIN_CHUNK_COUNT = 25
CLUSTERS = "bl br dr fl fr gl gr pl pr sl sm sn sp spl spr st str sw tr tw"
PHONICS_VOWELS = {
    "a short vowel": "a_=ae,e_=eh,i_=ih,o_=aa,u_=ah",
    "a silent e": "a_e=ey,i_e=ay,o_e=ow,u_e=uw",
    "a vowel digraph": "ai_=ey,ee_=iy,oa_=ow,oi_=oy,aw_=ao,ar_=aa r,or_=ao r,ur_=er,ir_=er",
}


def align(pairs, rounds=5):
    """Give each letter a chunk, by Viterbi training. Returns (letters, chunks) by word length."""
    groups = defaultdict(list)
    for word, phones in pairs:
        if len(phones) <= 2 * len(word):
            row = [*map(g2p.LETTERS.index, word), *map(arpabet.PHONES.index, phones)]
            groups[len(word), len(phones)].append(row)
    groups = [np.hsplit(np.array(rows), [length]) for (length, _), rows in groups.items()]

    # The first guess comes from words with as many phones as letters.
    counts = np.full((len(g2p.LETTERS), len(CHUNKS)), 0.01)
    for letters, phones in groups:
        if letters.shape == phones.shape:
            np.add.at(counts, (letters, 1 + phones), 1)
    counts[:, 0] = 0.2 * counts.sum(axis=1)
    for _ in range(rounds):
        scores = np.log(counts / counts.sum(axis=1, keepdims=True))
        aligned = [(letters, best_chunks(letters, phones, scores)) for letters, phones in groups]
        counts[:] = 0.01
        for letters, chunks in aligned:
            np.add.at(counts, (letters, chunks), 1)

    # Words that need a rare pairing are mostly abbreviations and slips.
    by_length = defaultdict(list)
    for letters, chunks in aligned:
        usual = (counts[letters, chunks] > 5) & (counts.sum(axis=0)[chunks] > MIN_CHUNK_COUNT)
        by_length[letters.shape[1]].append(np.stack([letters, chunks])[:, usual.all(axis=1)])
    return [np.concatenate(parts, axis=1) for parts in by_length.values()]


def best_chunks(letters, phones, scores):
    words, length = letters.shape
    # codes[size, word, end]: the chunk of `size` phones that ends before phone `end`.
    codes = np.zeros((3, words, phones.shape[1] + 1), int)
    codes[1, :, 1:] = 1 + phones
    codes[2, :, 2:] = 1 + PHONE_COUNT * (1 + phones[:, :-1]) + phones[:, 1:]
    best = np.full(codes.shape[1:], -np.inf)
    best[:, 0] = 0
    sizes = []
    for at in range(length):
        padded = np.pad(best, ((0, 0), (2, 0)), constant_values=-np.inf)
        before = np.stack([best, padded[:, 1:-1], padded[:, :-2]])
        # Rounding makes ties exact, so that "ll" always gives its phone to the same letter.
        options = (before + scores[letters[:, at, None], codes].round(3)).round(3)
        best = options.max(axis=0)
        sizes.append(options.argmax(axis=0))
    rows, end = np.arange(words), np.full(words, phones.shape[1])
    chunks = np.zeros_like(letters)
    for at in reversed(range(length)):
        size = sizes[at][rows, end]
        chunks[:, at] = codes[size, rows, end]
        end = end - size
    return chunks


class Network(nn.Module):
    """What `g2p.LetterToSound` computes, in a form that can be trained."""

    def __init__(self, chunk_count):
        super().__init__()
        self.letters = nn.Embedding(len(g2p.LETTERS), EMBEDDING)
        self.lstm = nn.LSTM(EMBEDDING, STATE, g2p.LAYERS, bidirectional=True)
        self.history = nn.Embedding(chunk_count + 1, HISTORY_EMBEDDING)
        self.hidden = nn.Linear(2 * STATE, HIDDEN)
        self.feedback = nn.Linear(g2p.HISTORY * HISTORY_EMBEDDING, HIDDEN, bias=False)
        self.output = nn.Linear(HIDDEN, chunk_count)

    def forward(self, letters, chunks):
        """Both are (letters, words)."""
        start = torch.full((g2p.HISTORY, chunks.shape[1]), self.output.out_features)
        history = self.history(torch.cat([start, chunks[:-1]]).unfold(0, g2p.HISTORY, 1))
        states = self.lstm(self.letters(letters))[0]
        return self.output(torch.relu(self.hidden(states) + self.feedback(history.flatten(2))))

    def arrays(self):
        """The weights under the runtime's names, with matrices as int8."""
        named = {name.removesuffix(".weight"): w.numpy() for name, w in self.state_dict().items()}
        for layer in range(g2p.LAYERS):
            for direction, suffix in (("forward", f"l{layer}"), ("backward", f"l{layer}_reverse")):
                name = f"{direction}{layer}"
                named[name] = named.pop(f"lstm.weight_ih_{suffix}")
                named[f"{name}.recurrent"] = named.pop(f"lstm.weight_hh_{suffix}")
                named[f"{name}.bias"] = sum(named.pop(f"lstm.bias_{p}h_{suffix}") for p in "ih")
        for name, weights in list(named.items()):
            if weights.ndim == 2:
                scale = np.abs(weights).max(axis=1, keepdims=True) / 127
                named[name], named[f"{name}.scale"] = np.rint(weights / scale).astype("i1"), scale
        return named


def train(pairs, epochs):
    groups = align(pairs)
    used = np.unique(np.concatenate([chunks.ravel() for _, chunks in groups]))
    groups = [torch.tensor(np.stack([a, np.searchsorted(used, b)])) for a, b in groups]
    groups = [group for group in groups if group.shape[1]]
    network = Network(len(used))
    letters_a_batch = BATCH_WORDS * np.mean([len(word) for word, _ in pairs])
    steps = epochs * sum(-(-group.shape[1] // BATCH_WORDS) for group in groups)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 6e-3, steps, pct_start=0.05, anneal_strategy="linear", cycle_momentum=False
    )
    for epoch in range(epochs):
        shuffled = (group[:, torch.randperm(group.shape[1])] for group in groups)
        batches = [batch for group in shuffled for batch in group.split(BATCH_WORDS, dim=1)]
        random.shuffle(batches)
        total = 0.0
        for letters, chunks in (batch.transpose(1, 2).contiguous() for batch in batches):
            with torch.autocast("cpu", torch.bfloat16):
                logits = network(letters, chunks).flatten(0, 1)
            loss = nn.functional.cross_entropy(logits.float(), chunks.flatten(), reduction="sum")
            optimizer.zero_grad()
            (loss / letters_a_batch).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            total += loss.item() / len(pairs)
        print(
            f"epoch {epoch + 1}: loss {total:.3f} a word, {time.process_time():.0f} s", flush=True
        )
    return network.arrays() | {"chunks": np.array(CHUNKS)[used]}


def edit_distance(said, expected):
    row = list(range(len(expected) + 1))
    for count, phone in enumerate(said, 1):
        above, row = row, [count]
        for at, wanted in enumerate(expected):
            row.append(min(above[at] + (phone != wanted), above[at + 1] + 1, row[at] + 1))
    return row[-1]


def score(held_out):
    """A guess is compared with the nearest of the word's listed pronunciations."""
    totals = Counter()
    for word, listed in held_out.items():
        guesses = g2p.predict(word)
        edits, length = min((edit_distance(guesses[0], p), len(p)) for p in listed)
        totals.update(wrong=edits > 0, edits=edits, phones=length, guesses=len(guesses))
        totals.update(missed=set(guesses).isdisjoint(listed))
    words = len(held_out)
    print(
        f"{words} held-out words: word error {totals['wrong'] / words:.1%}, "
        f"phone error {totals['edits'] / totals['phones']:.1%}; "
        f"{totals['guesses'] / words:.2f} guesses a word, all wrong {totals['missed'] / words:.1%}"
    )


def score_phonics():
    """Made-up words of one syllable, against the sounds that phonics teaches for their letters."""
    onsets = {c: c for c in "b d f l m n p r s t v z sh ch th".split()}  # noqa: SIM905
    onsets |= {cluster: " ".join(cluster) for cluster in CLUSTERS.split()}
    for family, spellings in PHONICS_VOWELS.items():
        expected = {
            onset + spelling.replace("_", last): f"{start} {vowel} {last}"
            for onset, start in onsets.items()
            for spelling, vowel in (pair.split("=") for pair in spellings.split(","))
            for last in "bdfkmnpt"
        }
        words = random.Random(0).sample([w for w in expected if not cmudict.lookup(w)], 500)
        # "u_e" is taught both as in "rude" and as in "cute".
        right = sum(" ".join(g2p.predict(w)[0]).replace("y uw", "uw") == expected[w] for w in words)
        print(f"500 made-up words with {family}: {right / 500:.1%} as taught")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--score-only", action="store_true")
    arguments = parser.parse_args()
    entries = read_entries(Path(pocketsphinx.get_model_path("en-us/cmudict-en-us.dict")))
    plain = {word: v for word, v in entries.items() if re.fullmatch(f"[{g2p.LETTERS}]+", word)}
    held_out = {word: v for word, v in plain.items() if zlib.crc32(word.encode()) % 25 == 0}
    if not arguments.score_only:
        random.seed(0)
        torch.manual_seed(0)
        torch.set_num_threads(1)
        cmudict.pack(entries, cmudict.ARCHIVE)
        pairs = [(word, p) for word, v in plain.items() if word not in held_out for p in v]
        np.savez_compressed(g2p.WEIGHTS, **train(pairs, arguments.epochs))
    score(held_out)
    score_phonics()


if __name__ == "__main__":
    main()
