"""A concrete frame through a mainshock and an aftershock, with its ambient vibration identified after each."""

import structsim as ss

RATE = 50  # Hz

frame = ss.load_study("post-earthquake").healthy
ambient = ss.Stage(excitation=ss.WhiteNoise(at="ground", psd=1e-8), duration=120)
mainshock = ss.Stage(excitation=ss.Recorded(records="synthetic-ordinary", sa=5.0), duration=12, record=False)
aftershock = ss.Stage(excitation=ss.Recorded(records="synthetic-near-fault", sa=7.0), duration=12, record=False)
stages = [ambient, mainshock, ambient, aftershock, ambient]

last = ss.simulate(frame, stages=stages, recording=ss.Recording(rate=RATE, noise=0.05), step=0.01)
for when, run in zip(("new", "after the mainshock", "after the aftershock"), (*last.earlier, last), strict=True):
    state = ss.DamageStates().labels(run, frame)["damage_state"]
    identified = ss.identify(run.acceleration, RATE).frequencies[0]
    print(f"{when}: {run.results['frequencies'][0]:.3f} Hz, identified as {identified:.3f} Hz; damage: {state}")
