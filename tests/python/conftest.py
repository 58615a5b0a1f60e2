"""Runs each test that takes `device` on every device. The environment is the C harness's:

PLAIT_TEST_DEVICES        Comma-separated selectors to use, instead of every device.
PLAIT_TEST_REQUIRE        Comma-separated back ends whose absence is a failure, not a skip.
PLAIT_TEST_FULL           1 runs every case. Otherwise GPUs run a seeded sample.
PLAIT_TEST_HARDWARE_ONLY  1 skips software GPU drivers, unless the run is full.
PLAIT_TEST_SEED           Changes the data and the sample.
"""

import functools
import os
import zlib

# SciPy reads this when it is first imported.
os.environ["SCIPY_ARRAY_API"] = "1"

import numpy as np
import pytest

import plait

pytest.register_assert_rewrite("support")
from support import Cases  # noqa: E402


def setting(name):
    return [item for item in os.environ.get(name, "").split(",") if item]


EXIT_SKIPPED = 77
IS_FULL = setting("PLAIT_TEST_FULL") == ["1"]
SEED = int(os.environ.get("PLAIT_TEST_SEED") or 0)

# A software driver takes long to build each kernel, so it runs one test in so many. A test that is
# marked `everywhere` always runs.
TEST_ODDS = {"vulkan": 3, "webgpu": 12, "opencl": 100}


def seed_of(request):
    return [SEED, zlib.crc32(request.node.name.encode())]


def odds_of(test, backend):
    if test.get_closest_marker("everywhere"):
        return 1
    if not test.get_closest_marker("many_kernels"):
        return TEST_ODDS[backend]
    is_main = backend == "vulkan" and test.get_closest_marker("main")
    return 1 if is_main else TEST_ODDS[backend] * 6


@functools.cache
def selectors():
    """Every device, and the bare name of each back end that has none."""
    if chosen := setting("PLAIT_TEST_DEVICES"):
        return chosen
    absent = [backend.name for backend in plait.backends() if backend.device_count == 0]
    return [info.selector for info in plait.devices()] + absent


def open_device(selector):
    """The device, or a skip that says why there is none."""
    try:
        return plait.Device(selector)
    except plait.DeviceError as error:
        if selector.partition(":")[0] in setting("PLAIT_TEST_REQUIRE"):
            raise
        pytest.skip(str(error))


def pytest_addoption(parser):
    parser.addoption("--backend", help="run only its tests; those without a device are the CPU's")


def backend_of(item):
    if "device" in item.fixturenames:
        return item.callspec.params["device"].partition(":")[0]
    return "cuda" if "cuda" in item.fixturenames else "cpu"


def pytest_collection_modifyitems(config, items):
    if backend := config.getoption("backend"):
        items[:] = [item for item in items if backend_of(item) == backend]


def pytest_sessionfinish(session, exitstatus):
    """Tells CTest that a back end was skipped, if none of its tests ran."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    is_quiet = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
    if session.config.getoption("backend") and is_quiet and "passed" not in reporter.stats:
        session.exitstatus = EXIT_SKIPPED


def pytest_configure(config):
    config.addinivalue_line("markers", "everywhere: never left out of a software GPU's sample")
    config.addinivalue_line("markers", "many_kernels: rarer in a software GPU's sample")
    config.addinivalue_line("markers", "main: of those, always in the sample for Vulkan")


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        metafunc.parametrize("device", selectors(), indirect=True)


@pytest.fixture
def device(request):
    """Each device in turn. It is also the default device while the test runs."""
    opened = open_device(request.param)
    if opened.info.kind == "software gpu" and not IS_FULL:
        if setting("PLAIT_TEST_HARDWARE_ONLY") == ["1"]:
            pytest.skip("only hardware was asked for")
        if np.random.default_rng(seed_of(request)).integers(odds_of(request.node, opened.backend)):
            pytest.skip(f"not in the sample for a software {opened.backend} driver")
    with plait.default_device(opened):
        yield opened


@pytest.fixture
def cuda():
    return open_device("cuda")


@pytest.fixture
def rng(request):
    """A generator whose seed depends on the test's name and PLAIT_TEST_SEED."""
    return np.random.default_rng(seed_of(request))


@pytest.fixture
def cases(device, rng):
    """Random dtypes, shapes and arrays for `device`."""
    share = 1 if IS_FULL or device.backend == "cpu" else 4
    return Cases(device, rng, share * 2 if share > 1 and "software" in device.info.kind else share)


@pytest.fixture(autouse=True)
def cpu_by_default():
    plait.set_default_device("cpu")
