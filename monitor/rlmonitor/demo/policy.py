"""The language model: one hidden layer over the prompt, the position and the previous token."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlmonitor.demo.task import MAX_TOKENS, VOCABULARY, WORDS

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Weights = list[Floats]
_HIDDEN = 96
_INPUTS = (len(WORDS) + 1) * MAX_TOKENS + len(VOCABULARY)


@dataclass
class Samples:
    """A row for each rollout."""

    words: Integers
    tokens: Integers
    mask: NDArray[np.bool_]  # up to and including the end token
    log_probs: Floats  # of each token, as it was sampled

    def answers(self) -> list[str]:
        rows = zip(self.tokens.tolist(), self.mask.tolist(), strict=True)
        return ["".join(VOCABULARY[token] for token, kept in zip(*row, strict=True) if kept and token) for row in rows]


def new_weights(random: np.random.Generator) -> Weights:
    return [random.normal(0, 0.4, (_INPUTS, _HIDDEN)), random.normal(0, 0.01, (_HIDDEN, len(VOCABULARY)))]


def sample(weights: Weights, words: Integers, random: np.random.Generator) -> Samples:
    tokens = np.zeros((len(words), MAX_TOKENS), np.int64)
    drawn = np.zeros(tokens.shape)
    rounded = [each.astype(np.float16).astype(np.float64) for each in weights]  # as an inference engine's are
    for position in range(MAX_TOKENS):
        log_probs = forward(rounded, words, tokens)[2][:, position]
        tokens[:, position] = (log_probs + random.gumbel(size=log_probs.shape)).argmax(axis=1)
        drawn[:, position] = log_probs[np.arange(len(words)), tokens[:, position]]
    ended = tokens == 0
    return Samples(words, tokens, ended.cumsum(axis=1) - ended == 0, drawn)


def forward(weights: Weights, words: Integers, tokens: Integers) -> tuple[Floats, Floats, Floats]:
    """For each rollout and position: the inputs, the hidden layer, and the log-probability of every next token."""
    positions = np.broadcast_to(np.arange(MAX_TOKENS), tokens.shape)
    previous = np.pad(tokens[:, :-1], ((0, 0), (1, 0)))
    one_hot = np.eye(_INPUTS)
    inputs = one_hot[positions] + one_hot[(words[:, None] + 1) * MAX_TOKENS + positions] + one_hot[-1 - previous]
    hidden = np.tanh(inputs @ weights[0])
    logits = hidden @ weights[1]
    logits -= logits.max(axis=-1, keepdims=True)
    return inputs, hidden, logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))


def chosen(log_probs: Floats, samples: Samples) -> Floats:
    return np.take_along_axis(log_probs, samples.tokens[..., None], axis=-1)[..., 0]


def gradient(weights: Weights, samples: Samples, advantages: Floats) -> Weights:
    """Of the token mean of minus the advantage times the log-probability."""
    inputs, hidden, log_probs = forward(weights, samples.words, samples.tokens)
    scale = advantages[:, None] * samples.mask / samples.mask.sum()
    at_logits = scale[..., None] * (np.exp(log_probs) - np.eye(len(VOCABULARY))[samples.tokens])
    at_hidden = (at_logits @ weights[1].T) * (1 - hidden**2)
    return [np.tensordot(inputs, at_hidden, ((0, 1), (0, 1))), np.tensordot(hidden, at_logits, ((0, 1), (0, 1)))]


class Adam:
    def __init__(self, weights: Weights) -> None:
        self._means, self._squares = ([np.zeros_like(each) for each in weights] for _ in range(2))
        self._updates = 0

    def update(self, weights: Weights, gradients: Weights, rate: float) -> None:
        self._updates += 1
        for weight, grad, mean, square in zip(weights, gradients, self._means, self._squares, strict=True):
            mean += 0.1 * (grad - mean)
            square += 0.01 * (grad**2 - square)
            weight -= rate * mean / (1 - 0.9**self._updates) / (np.sqrt(square / (1 - 0.99**self._updates)) + 1e-8)
