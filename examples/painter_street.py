"""The Painter Street overpass in twenty earthquakes: its first transverse frequency against date and shaking.

Give the folder of the station's zip files (CE 89324, from the Center for Engineering Strong Motion Data).
"""

import os
import sys
from pathlib import Path

import numpy as np

import structsim as ss

if __name__ == "__main__" and len(sys.argv) > 1:
    folder = Path(sys.argv[1])
elif "STRUCTSIM_REFERENCE_DATA" in os.environ:
    folder = Path(os.environ["STRUCTSIM_REFERENCE_DATA"], "measured", "painter-street")
else:
    sys.exit("usage: python painter_street.py FOLDER")

# Channels 1 to 3 are at the foot of the middle bent, and 15 to 20 on the ground by the abutments.
recordings = ss.identify_files(folder, inputs=["chan-[123]", "chan-1[5-9]", "chan-20"], progress=True)
tracks = ss.track_modes(recordings)

# Channel 7 measures the top of the column, across the bridge. The lowest mode that moves it most is the one.
largest_at = np.nanargmax(np.abs(tracks.shapes), axis=0)
transverse = np.flatnonzero(largest_at == tracks.channels.index("chan-7"))[0]
table = tracks.table()
print(table[table["mode"] == transverse + 1].drop(columns=["recording", "mode"]).to_string(float_format="%.3f"))
ss.plot_tracks(tracks, [transverse]).savefig("painter_street.png", dpi=150)
