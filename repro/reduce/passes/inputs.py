"""Shrink the input on which a miscompile shows."""

from repro.reduce.problem import Problem

_MOST_ROUNDS = 100
"""An array whose every element matters would take a round for each."""


def shrink_input(problem: Problem) -> None:
    for _ in range(_MOST_ROUNDS):
        if not problem.try_simpler_input():
            return
