"""Learn sin(x)/x from noisy samples, one at a time, with each kernel machine."""

import numpy as np

from svmrl_ros import BayesianKrls, GaussianKernel, Krls, LsSvm

rng = np.random.default_rng(0)
krls = Krls(inputs=1, variance=2.0, threshold=0.01, capacity=100)
lssvm = LsSvm(inputs=1, variance=2.0, penalty=10.0, window=300)
bayesian = BayesianKrls(GaussianKernel(inputs=1, variance=2.0), 1, capacity=100, novelty=0.01)

for x in rng.uniform(-10, 10, (1000, 1)):
    y = np.sinc(x / np.pi) + rng.normal(0, 0.05)
    krls.update(x, y)
    lssvm.update(x, y)
    bayesian.update(x, y, noise=0.05**2)

grid = np.linspace(-9, 9, 100)[:, None]
for machine in (krls, lssvm, bayesian):
    errors = [machine.predict(x) - np.sinc(x / np.pi) for x in grid]
    rms = np.sqrt(np.mean(np.square(errors)))
    print(f"{type(machine).__name__}: {rms:.4f} RMS error with {machine.size} samples kept")
inside, outside = (bayesian.forecast(np.array([x])).variance ** 0.5 for x in (0.0, 15.0))
print(f"Standard deviation: {inside:.4f} among the samples, and {outside:.2f} far from them")
