import os

from repro.system.descriptors import HeldFile


def test_a_file_whose_number_was_taken_is_opened_again_and_leaves_the_taker_alone(here):
    held = HeldFile(here / "ours", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    held.write(b"one ")
    with open("theirs", "wb", buffering=0) as theirs:
        number = os.dup2(theirs.fileno(), held.fileno())
    held.write(b"two")
    held.close()
    os.write(number, b"precious")
    os.close(number)
    assert (here / "ours").read_text() == "one two"
    assert (here / "theirs").read_text() == "precious"
