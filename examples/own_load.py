"""A load of your own, in one class: a crowd that jumps on a floor, at a beat that differs from run to run."""

import numpy as np

import structsim as ss


@ss.register_excitation
class Jumping(ss.Placed):
    kind: str = "jumping"
    weight: float = 7000.0  # N
    beat: tuple[float, float] = (1.8, 2.4)  # Hz

    def draw(self, rng, timeline, number):
        phase = 2 * np.pi * rng.uniform(*self.beat) * timeline.times
        force = np.pi * self.weight * np.maximum(np.sin(phase), 0)  # half-sines, whose mean is the weight
        return np.tile(force * (timeline.times > 0), (self.inputs, 1))


study = ss.Study(
    structure=ss.load_study("tables").structure,
    excitation={"kind": "jumping", "at": {"nodes": "B", "directions": "-z"}, "weight": 3500},
    sensors={"nodes": "B", "directions": "z"},
    recording={"rate": 200, "duration": 10},
    runs=5,
)
with ss.open_dataset(ss.generate(study, "jumping.h5", force=True).path) as data:
    print("peak acceleration, m/s2:", data["peak_acceleration"][:, 0].round(2))
