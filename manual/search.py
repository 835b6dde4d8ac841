"""A MkDocs hook that lets the search work in a site that is opened from the disk.

The theme searches in a web worker, and a browser starts none from a file:// address. It does start one from a blob, so
the worker's code is put in an ordinary script.
"""

import json
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig

_SCRIPT = """\
if (location.protocol === "file:") {
  const search = URL.createObjectURL(new Blob([%s], { type: "text/javascript" }));
  window.Worker = class extends Worker {
    constructor() {
      super(search);
    }
  };
}
"""


def on_post_build(config: MkDocsConfig) -> None:
    site = Path(config.site_dir)
    (worker,) = site.glob("assets/javascripts/workers/search.*.js")
    (polyfill,) = config.extra["polyfills"]
    (site / polyfill).write_text(_SCRIPT % json.dumps(worker.read_text(encoding="utf-8")), encoding="utf-8")
