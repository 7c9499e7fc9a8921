"""A placer that never converges does not hold up a build."""

import json
import os

from fxnn.hardware.targets.target import Target
from fxnn.vhdl_gen.tools.routing import place_and_route

REPORT = {"fmax": {"clock": {"achieved": 77}}, "critical_paths": [{"from": "a", "to": "b", "path": []}]}
NEXTPNR = f"""#!/bin/sh
case "$*" in
  --help) echo "available placers: sa, heap, static" ;;
  *--pack-only*) ;;
  *static*) for count in $(seq 3000); do echo "Info: iter=$count steplen=1.4"; done; sleep 20; touch waited ;;
  *) echo '{json.dumps(REPORT)}' > timing.json ;;
esac
"""


def test_the_default_placer_takes_over(tmp_path, monkeypatch):
    program = tmp_path / "nextpnr-ecp5"
    program.write_text(NEXTPNR)
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr("fxnn.vhdl_gen.tools.running.need", lambda _: str(program))
    assert place_and_route(tmp_path, Target.of("lfe5u-25f"), 1, {}).clock_mhz == 77
    assert not (tmp_path / "waited").exists()
