"""A small neural network of a one-hot state, and its optimiser."""

import copy
from collections.abc import Sequence

import numpy as np

from svmrl_ros.arrays import Matrix, Snapshot, Vector


class Network:
    """y = tanh(E[s] + b₁) W + b₂, where E[s] is the first layer's row for the state s.

    A state's row starts at 0 and is only stored once the state has been met.

    Attributes:
        parameters: W, b₂, b₁ and E in one vector, which grows with E.
    """

    def __init__(self, hidden: int, outputs: int, rng: np.random.Generator) -> None:
        self._hidden = hidden
        self._outputs = outputs
        # Copies share this. Row 0 stands for every state that has not been met.
        self._rows: dict[int, int] = {}
        weights = rng.normal(0.0, hidden**-0.5, hidden * outputs)
        self.parameters: Vector = np.concatenate([weights, np.zeros(outputs + 2 * hidden)])
        self._layers = self._split(self.parameters)

    def meet(self, state: int) -> None:
        """Give a state a row of its own, here and in every copy."""
        self._rows.setdefault(state, len(self._rows) + 1)

    def copy(self) -> "Network":
        """Return a network that keeps today's parameters."""
        twin = copy.copy(self)
        twin.parameters = self.parameters.copy()
        twin._layers = twin._split(twin.parameters)
        return twin

    def predict(self, states: Sequence[int]) -> Matrix:
        """Return a row of outputs for each state."""
        _, hidden = self._activations(states)
        weights, bias, _, _ = self._layers
        return hidden.dot(weights) + bias

    def gradient(self, states: Sequence[int], slopes: Matrix) -> Vector:
        """Return a loss's gradient by the parameters, given its `slopes` by the outputs."""
        rows, hidden = self._activations(states)
        gradient = np.zeros_like(self.parameters)
        weights, bias, hidden_bias, first_layer = self._split(gradient)
        inner = slopes.dot(self._layers[0].T) * (1 - hidden * hidden)
        weights += hidden.T.dot(slopes)
        bias += slopes.sum(axis=0)
        hidden_bias += inner.sum(axis=0)
        np.add.at(first_layer, rows, inner)
        return gradient

    def move(self, change: Vector) -> None:
        """Add a change to the parameters."""
        self._grow()
        self.parameters += change

    def export_state(self, first_state: int) -> Snapshot:
        """Return the layers, with the environment's numbers for the states of E's rows."""
        self._grow()
        weights, bias, hidden_bias, first_layer = self._split(self.parameters.copy())
        return {
            "states": np.array(list(self._rows), dtype=np.int64) + first_state,
            "first_layer": first_layer[1:],
            "hidden_bias": hidden_bias,
            "weights": weights,
            "bias": bias,
        }

    def _activations(self, states: Sequence[int]) -> tuple[list[int], Matrix]:
        self._grow()
        rows = [self._rows.get(state, 0) for state in states]
        _, _, hidden_bias, first_layer = self._layers
        return rows, np.tanh(first_layer.take(rows, axis=0) + hidden_bias)

    def _grow(self) -> None:
        if missing := len(self._rows) + 1 - len(self._layers[-1]):
            self.parameters = np.append(self.parameters, np.zeros(missing * self._hidden))
            self._layers = self._split(self.parameters)

    def _split(self, flat: Vector) -> tuple[Matrix, Vector, Vector, Matrix]:
        bias = self._hidden * self._outputs
        hidden_bias = bias + self._outputs
        first_layer = hidden_bias + self._hidden
        return (
            flat[:bias].reshape(self._hidden, self._outputs),
            flat[bias:hidden_bias],
            flat[hidden_bias:first_layer],
            flat[first_layer:].reshape(-1, self._hidden),
        )


class Adam:
    """Kingma and Ba's optimiser with its usual constants, for a vector that may grow."""

    def __init__(self, learning_rate: float) -> None:
        self._learning_rate = learning_rate
        self._steps = 0
        self._mean: Vector = np.zeros(0)
        self._square: Vector = np.zeros(0)

    def change(self, gradient: Vector) -> Vector:
        """Return the next change of the parameters."""
        if missing := len(gradient) - len(self._mean):
            self._mean = np.append(self._mean, np.zeros(missing))
            self._square = np.append(self._square, np.zeros(missing))
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.001 * (gradient * gradient - self._square)
        spread = np.sqrt(self._square / (1 - 0.999**self._steps)) + 1e-8
        return self._mean / spread * (-self._learning_rate / (1 - 0.9**self._steps))
