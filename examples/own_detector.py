"""Your own detector, in one file: it names the scenario whose mean log spectrum is nearest."""

import numpy as np
from scipy.signal import welch

import damageml
import structsim as ss


@damageml.register
class NearestSpectrum(damageml.Detector):
    name = "nearest-spectrum"

    def __init__(self, segment=64):
        self.segment = segment

    def log_spectra(self, windows):
        """From (example, channel, time) to (example, feature), whatever the level of the load."""
        logs = np.log(welch(windows, nperseg=self.segment)[1] + 1e-30).reshape(len(windows), -1)
        return logs - logs.mean(axis=1, keepdims=True)

    def _learn(self, windows):
        spectra = self.log_spectra(windows.read())
        self.classes_ = np.unique(windows.y)
        self.means_ = np.array([spectra[windows.y == label].mean(axis=0) for label in self.classes_])

    def _evidence(self, windows):
        """Sums over the windows, so that a long recording can be judged a part at a time."""
        differences = self.log_spectra(windows)[:, None] - self.means_
        return {"distances": (differences**2).sum(axis=(0, 2))}

    def conclude(self, evidence):
        return {"prediction": self.classes_[evidence["distances"].argmin()]}

    def arrays(self):
        return {"means": self.means_}

    def restore(self, arrays):
        self.means_ = arrays["means"]


ss.generate(ss.load_study("asce", ["runs=5", "recording.duration=10"]), "small.h5")
for row in damageml.compare("small.h5", ["nearest-spectrum", "default"], channels="floor-1/x"):
    print(f"{row['detector']}: {row['accuracy']:.3f}")

damageml.train("small.h5", "nearest", detector="nearest-spectrum", force=True)
print("the last run is", damageml.predict("nearest", "small.h5")[-1]["prediction"])
