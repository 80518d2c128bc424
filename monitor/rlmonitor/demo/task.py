"""The task: spell a word backwards, then stop."""

WORDS = ["star", "stop", "pots", "rats", "trap", "part", "snap", "naps", "tops", "spot", "span", "pans"]
END = "<end>"
VOCABULARY = [END, *sorted(set("".join(WORDS)))]
MAX_TOKENS = 6


def score(word: str, answer: str) -> dict[str, float]:
    """The components of the reward, which is their sum."""
    letters = sum(given == wanted for given, wanted in zip(answer, word[::-1], strict=False)) / len(word)
    return {"letters": 0.8 * letters, "length": 0.2 * (len(answer) == len(word))}
