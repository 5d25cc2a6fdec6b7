"""Algorithm 1 as the paper writes it: every weight, V itself, and a loss term for every slot."""

import numpy as np
from scipy.linalg import block_diag


class DenseNetwork:
    """Eq. 6 on the doubled input (z, z)/√2. It draws its weights as `Perceptron` does."""

    def __init__(self, dimension, width, depth, rng):
        half = width // 2
        shapes = [(dimension, half)] + [(half, half)] * (depth - 2)
        blocks = [rng.normal(0, np.sqrt(4 / width), shape) for shape in shapes]
        last = rng.normal(0, np.sqrt(2 / width), half)
        layers = [*(block_diag(block, block) for block in blocks), np.append(last, -last)[:, None]]
        self.width, self.shapes = width, [layer.shape for layer in layers]
        self.theta = np.concatenate([layer.ravel() for layer in layers])

    def evaluate(self, inputs):
        """The output and its gradient by θ, for each row."""
        ends = np.cumsum([rows * columns for rows, columns in self.shapes])
        layers = list(map(np.reshape, np.split(self.theta, ends[:-1]), self.shapes, strict=True))
        signals = [np.hstack([inputs, inputs]) / np.sqrt(2)]
        for layer in layers[:-1]:
            signals.append(np.maximum(signals[-1] @ layer, 0))
        slopes, gradients = np.full((len(inputs), 1), np.sqrt(self.width)), []
        for layer, signal in zip(layers[::-1], signals[::-1], strict=True):
            gradients.insert(0, (signal[:, :, None] * slopes[:, None]).reshape(len(inputs), -1))
            slopes = slopes @ layer.T * (signal > 0)
        return np.sqrt(self.width) * (signals[-1] @ layers[-1])[:, 0], np.hstack(gradients)


class DenseNeuralUCB:
    def __init__(self, routes, path, horizon, rng, width=128, depth=2, regularisation=1.0):
        self.network = DenseNetwork(routes.hops[path] + 1, width, depth, rng)
        self.start, self.unit = self.network.theta.copy(), routes.qubits.max() / 2
        self.penalty = width * regularisation
        self.design = regularisation * np.eye(len(self.start))
        self.inputs, self.outcomes = [], []
        self.mean = self.square = self.steps = 0

    def encode(self, allocations):
        inputs = np.column_stack([allocations / self.unit, np.ones(len(allocations))])
        return inputs / np.linalg.norm(inputs, axis=1, keepdims=True)

    def upper_bounds(self, state, allocations):
        outputs, gradients = self.network.evaluate(self.encode(allocations))
        solved = np.linalg.solve(self.design, gradients.T).T
        return outputs + np.sqrt((solved * gradients).sum(axis=1) / self.network.width)

    def learn(self, allocation, success):
        network = self.network
        self.inputs.append(self.encode(allocation[None])[0])
        self.outcomes.append(success)
        gradient = network.evaluate(self.inputs[-1][None])[1][0]
        self.design += np.outer(gradient, gradient) / network.width
        for _ in range(8):
            outputs, gradients = network.evaluate(np.array(self.inputs))
            slope = (outputs - self.outcomes) @ gradients
            slope += self.penalty * (network.theta - self.start)
            slope *= any(self.outcomes)  # Exactly 0 at the start, where f = 0 fits every failure.
            self.steps += 1
            self.mean = 0.9 * self.mean + 0.1 * slope
            self.square = 0.999 * self.square + 0.001 * slope**2
            spread = np.sqrt(self.square / (1 - 0.999**self.steps))
            network.theta -= 1e-4 * self.mean / (1 - 0.9**self.steps) / (spread + 1e-8)


class DenseExpNeuralUCB:
    def __init__(self, routes, horizon, rng, **settings):
        self.routes, self.rng, paths = routes, rng, range(routes.path_count)
        self.learners = [DenseNeuralUCB(routes, path, horizon, rng, **settings) for path in paths]
        self.eta, self.beta = horizon**-0.5, horizon**-0.25 * np.sqrt(np.log(horizon))
        self.scores = np.zeros(routes.path_count)

    def select(self, state):
        weights = np.exp(self.eta * self.scores)
        self.probabilities = (1 - self.beta) * weights / weights.sum() + self.beta / len(weights)
        self.path = int((self.probabilities.cumsum() <= self.rng.random()).sum())
        arms = self.routes.allocations(state, self.path)
        self.arm = arms[self.learners[self.path].upper_bounds(state, arms).argmax()]
        return self.path, self.arm

    def update(self, success, attacked):
        self.scores[self.path] += success / self.probabilities[self.path]
        if not attacked:
            self.learners[self.path].learn(self.arm, success)
