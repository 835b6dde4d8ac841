"""The Painter Street overpass in twenty earthquakes: its first transverse frequency against date and shaking.

Give the folder of the station's zip files (CE 89324, from the Center for Engineering Strong Motion Data).
"""

import os
import sys
from pathlib import Path

import structsim as ss

if __name__ == "__main__" and len(sys.argv) > 1:
    folder = Path(sys.argv[1])
elif "STRUCTSIM_REFERENCE_DATA" in os.environ:
    folder = Path(os.environ["STRUCTSIM_REFERENCE_DATA"], "measured", "painter-street")
else:
    sys.exit("usage: python painter_street.py FOLDER")

# Channel 3 is at the foot of the middle column and channel 7 at its top, both across the bridge.
recordings = ss.identify_files(folder, inputs="chan-3", channels=["chan-3", "chan-7"], progress=True)
tracks = ss.track_modes(recordings)

table = tracks.table()
print(table[table["mode"] == 1].drop(columns=["recording", "mode"]).to_string(float_format="%.3f"))
ss.plot_tracks(tracks, [0]).savefig("painter_street.png", dpi=150)
