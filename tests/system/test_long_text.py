import random

from repro.system.long_text import SHORTEST_CUT, LongText

DIGITS = "0x" + "aB" * SHORTEST_CUT
UNCLOSED = f': "{DIGITS}\n'
PIECES = [f'dense<"{DIGITS}">', f'k: "{DIGITS}"', f'a = "{DIGITS}"', UNCLOSED, '"', "é "]


def test_gathering_keeps_the_text_and_does_not_depend_on_the_chunks():
    rng = random.Random(0)
    for _ in range(200):
        text = "".join(rng.choices(PIECES, k=4))
        size = rng.choice([7, 1030, rng.randrange(1000, 3000)])
        gathered = LongText.gather(text[at : at + size] for at in range(0, len(text), size))
        assert (str(gathered), gathered.size) == (text, len(text))
        assert UNCLOSED in text or gathered == LongText.gather(iter([text]))


def test_only_constants_and_blobs_are_cut_out():
    gathered = LongText.gather(iter([" ".join(PIECES[:3])]))
    assert gathered.skeleton == f'dense<""> k: "" {PIECES[2]}'
