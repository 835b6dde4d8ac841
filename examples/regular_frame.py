"""A six-storey braced frame: draw it, generate a dataset and train a detector."""

import damageml
import structsim as ss

frame = ss.structures.frame(
    bays={"x": [6, 6, 6], "y": [5, 5]},
    storeys=[4, 3.5, 3.5, 3.5, 3.5, 3.5],
    columns=ss.Section(box=(0.4, 0.016)),
    beams=ss.Section(h=(0.5, 0.2, 0.01, 0.016)),
    braces={"area": 2.5e-3, "faces": ["north", "south"]},
    floor_mass=90e3,
)
weak = ss.Damage(members="storey-1/braces/south", loss=0.4)
sensors = ss.Places(floors=[2, 4, 6], directions=["x", "y"])
ss.plot_structure(frame.damaged(weak), sensors).figure.savefig("frame.png")

recording = ss.Recording(rate=50, duration=120, noise=0.05)
study = ss.Study(structure=frame, sensors=sensors, recording=recording, scenarios={"healthy": [], "weak": weak})
ss.generate(study, "frame.h5")
trained = damageml.train("frame.h5", detector="discriminant")  # quick; the default also tries the modes
print("accuracy:", trained.metrics["accuracy"])
