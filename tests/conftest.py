import os
import shutil
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings

from fxnn.formats.cpu import available_paths

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
if shutil.which("ccache"):  # Verilator would compile its own library again for every design.
    os.environ.setdefault("OBJCACHE", "ccache")


@pytest.fixture(params=available_paths())
def cpu_path(request, monkeypatch):
    monkeypatch.setenv("FXNN_CPU_PATH", request.param)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = Counter()
    for item in items:
        if marker := item.get_closest_marker("long_after"):
            seen[item.function] += 1
            if seen[item.function] > marker.args[0]:
                item.add_marker("long")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _without_skips((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _without_skips((yield))


def _without_skips(report):
    if report.skipped and os.environ.get("FXNN_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"FXNN_NO_SKIPS is set: {report.longrepr}"
    return report


@pytest.fixture(params=["keras", "tf_keras"])
def keras(request):
    pytest.importorskip("tensorflow")
    return pytest.importorskip(request.param)
