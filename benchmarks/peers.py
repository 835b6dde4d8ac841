"""OpenSeesPy and xara, each in a process of its own.

XARA_PYTHON names the interpreter of an environment that has xara. Without it, only OpenSeesPy runs.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PEERS = {"OpenSeesPy": (sys.executable, "openseespy.opensees")}
if "XARA_PYTHON" in os.environ:
    PEERS["xara"] = os.environ["XARA_PYTHON"], "opensees.openseespy"


def run_peer(name, job):
    """What opensees_peer.py finds for each of the job's ground motions."""
    python, module = PEERS[name]
    with tempfile.TemporaryDirectory() as folder:
        given, result = Path(folder, "job.json"), Path(folder, "result.json")
        given.write_text(json.dumps(job))
        script = Path(__file__).with_name("opensees_peer.py")
        subprocess.run([python, script, module, given, result], check=True, capture_output=True)
        return json.loads(result.read_text())
