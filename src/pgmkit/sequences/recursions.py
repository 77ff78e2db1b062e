"""The recursions of a hidden Markov chain, as compiled loops on dense arrays (Rabiner, 1989).

The steps of all the sequences lie end to end. Step t moves by the matrix ``moves[move_of[t]]``,
from by to, and is then weighed by ``likelihoods[likelihood_of[t]]``. A sequence's first step has
the move −1, and its likelihoods hold the first state's distribution too.

A call covers the steps from ``first`` up to ``end``, so that Ctrl-C is seen between calls.

Sums are on plain numbers, rescaled at each step. Below ``least``, a state's share might be lost in
its product with a move. The forward pass raises such a share to ``least``, and so gives an upper
bound. The backward pass finds the derivative by that share, and so how much the raising added.
"""

import math

import numpy as np

from pgmkit.core.arrays import Codes, Floats
from pgmkit.core.jit import Kernel, helper

_NEGLIGIBLE = 1e-30  # of a sequence's mass, in one state at one step
# From this many states, a matrix is quicker row by row, in vector instructions. Timed at 8 and 16.
_MANY_STATES = 12


@Kernel
def run_forwards(
    first: int,
    end: int,
    moves: Floats,
    move_of: Codes,
    likelihoods: Floats,
    likelihood_of: Codes,
    least: float,
    predicted: Floats,
    masses: Floats,
    joint: Floats,
) -> bool:
    """Write each state's chance given the earlier steps, and each step's mass given them.

    ``joint`` passes from call to call: the last step's chances times its likelihoods. False if some
    share was raised.
    """
    is_exact = True
    for t in range(first, end):
        scale, mass, line = 1.0, 0.0, likelihood_of[t]
        if move_of[t] < 0:
            predicted[t] = 1
        else:
            _multiply(joint, moves[move_of[t]], predicted[t], False)
            scale = 1 / masses[t - 1] if masses[t - 1] > 0 else 0.0
        for j in range(len(joint)):
            predicted[t, j] = chance = predicted[t, j] * scale
            product = chance * likelihoods[line, j]
            if product < least and chance > 0 and likelihoods[line, j] > 0:
                product, is_exact = least, False
            joint[j] = product
            mass += product
        masses[t] = mass
    return is_exact


@Kernel
def run_backwards(
    first: int,
    end: int,
    reversed_moves: Floats,
    move_of: Codes,
    likelihoods: Floats,
    likelihood_of: Codes,
    least: float,
    predicted: Floats,
    masses: Floats,
    by_predicted: Floats,
    weights: Floats,
    move_slopes: Floats,
    likelihood_slopes: Floats,
) -> bool:
    """The chain rule for ``run_forwards``, whose ``predicted`` becomes each state's posterior.

    ``reversed_moves`` are to by from. ``by_predicted`` passes from call to call: the derivative by
    the later step's chances. With ``weights``, by step, the slopes of the weighted log mass are
    added up. False if raising a share may have mattered, or without weights if any digit is lost.
    """
    width, largest = len(by_predicted), _NEGLIGIBLE / least
    message = np.empty(width)
    for t in range(end - 1, first - 1, -1):
        scale, line = 1 / masses[t] if masses[t] > 0 else 0.0, likelihood_of[t]
        move = move_of[t + 1] if t + 1 < len(move_of) else -1
        if move < 0:
            message[:] = 1
        else:
            _multiply(by_predicted, reversed_moves[move], message, False)
        if len(weights):
            weighted = weights[t] * scale
            for i in range(width):
                likelihood_slopes[line, i] += message[i] * weighted * predicted[t, i]
            for i in range(width if move >= 0 else 0):
                filtered = predicted[t, i] * likelihoods[line, i] * weighted
                for j in range(width):
                    move_slopes[move, i, j] += filtered * by_predicted[j]
        for i in range(width):
            slope = message[i] * scale
            product = slope * likelihoods[line, i]
            if slope > largest:
                return False
            if product < least and slope > 0 and likelihoods[line, i] > 0:
                if not len(weights):
                    return False
                product = 0.0  # it is multiplied only by chances, so no count can notice
            by_predicted[i] = product
            predicted[t, i] *= product
    return True


@Kernel
def maximise_forwards(
    first: int,
    end: int,
    moves: Floats,
    move_of: Codes,
    likelihoods: Floats,
    likelihood_of: Codes,
    predicted: Floats,
) -> None:
    """As ``run_forwards``, on logs, with the best way into each state in place of the sum."""
    joint = np.empty(predicted.shape[1])
    for t in range(first, end):
        if move_of[t] < 0:
            predicted[t] = 0
        else:
            for i in range(len(joint)):
                joint[i] = predicted[t - 1, i] + likelihoods[likelihood_of[t - 1], i]
            _multiply(joint, moves[move_of[t]], predicted[t], True)


@Kernel
def trace_back(
    reversed_moves: Floats,
    move_of: Codes,
    likelihoods: Floats,
    likelihood_of: Codes,
    predicted: Floats,
    chances: Floats,
    path: Codes,
) -> None:
    """Choose each step's state given the next one's, by a draw from each uniform number.

    With no ``chances`` the tables are logs, and the choice is the best (Viterbi, 1967).
    """
    width, following = predicted.shape[1], -1  # the move into the next step
    bounds, state = np.empty(width), 0
    for t in range(len(path) - 1, -1, -1):
        later, line = state, likelihood_of[t]
        if len(chances):
            total = 0.0
            for i in range(width):
                onwards = reversed_moves[following, later, i] if following >= 0 else 1.0
                total += predicted[t, i] * likelihoods[line, i] * onwards
                bounds[i] = total
            state = 0
            for i in range(width - 1):
                state += bounds[i] <= chances[t] * total
        else:
            best = -math.inf
            for i in range(width):
                onwards = reversed_moves[following, later, i] if following >= 0 else 0.0
                term = predicted[t, i] + likelihoods[line, i] + onwards
                state, best = (i, term) if term > best else (state, best)
        path[t], following = state, move_of[t]


@helper
def _multiply(vector: Floats, matrix: Floats, result: Floats, is_best: bool) -> None:
    """With ``is_best`` the numbers are logs, and the largest term takes the place of the sum."""
    width, zero = len(vector), -math.inf if is_best else 0.0
    if width >= _MANY_STATES:
        for j in range(width):
            result[j] = zero
        for i in range(width):
            for j in range(width):
                result[j] = _with_term(result[j], vector[i], matrix[i, j], is_best)
        return
    # A short loop costs mostly its start, so two columns share one.
    for pair in range(width // 2):
        left = right = zero
        for i in range(width):
            left = _with_term(left, vector[i], matrix[i, 2 * pair], is_best)
            right = _with_term(right, vector[i], matrix[i, 2 * pair + 1], is_best)
        result[2 * pair], result[2 * pair + 1] = left, right
    if width % 2:
        last = zero
        for i in range(width):
            last = _with_term(last, vector[i], matrix[i, -1], is_best)
        result[-1] = last


@helper
def _with_term(total: float, x: float, y: float, is_best: bool) -> float:
    if is_best:
        return x + y if x + y > total else total
    return total + x * y
