"""Stamps a build with its commit, which comparisons then store."""

import json
import runpy
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class StampHook(BuildHookInterface):
    def initialize(self, version, build_data):
        root, self._scratch = Path(self.root), tempfile.TemporaryDirectory()
        own = runpy.run_path(str(root / "taugym/evaluation/provenance.py"))
        # An editable install asks git as it runs, and a source archive has its stamp already.
        if version != "editable" and not (root / own["STAMP"]).exists():
            stamp = Path(self._scratch.name, "commit.json")
            stamp.write_text(json.dumps(own["commit_of"](root)))
            build_data["force_include"][str(stamp)] = own["STAMP"]

    def finalize(self, version, build_data, artifact_path):
        self._scratch.cleanup()
