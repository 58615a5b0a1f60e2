# Short names for the usual CMake commands.
#
#   make            build into build/
#   make demo       install what is missing, then train a network on the best device
#   make test       install what is missing, then run a sample of the tests. Software OpenCL and
#                   WebGPU drivers get the part that docs/platforms.md states.
#   make test-full  the same with the full tier (docs/developing.md)
#   make install    install under PREFIX
#   make lint       check format, layers and static analysis
#   make bench      time Plait against its peers
#   make clean      remove what the build made

BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
PYTHON ?= python3
CMAKE_FLAGS ?=
CTEST_FLAGS ?=

MAKEFLAGS += --no-print-directory
configure = cmake -S . -B "$(BUILD)" --log-level=WARNING -DPLAIT_REQUIRE_ALL=$(1) $(2) $(CMAKE_FLAGS)
compile = cmake --build "$(BUILD)" --parallel $(JOBS)

.PHONY: all demo test test-full install lint bench clean
.NOTPARALLEL:

all:
	@command -v cmake >/dev/null || \
	    { echo "CMake is missing. 'scripts/install-packages build' installs all that the build needs."; exit 1; }
	$(call configure,OFF)
	$(compile)

demo:
	@scripts/install-packages demo
	$(call configure,OFF)
	$(compile) --target plait_cli fashion_mnist
	"$(BUILD)/plait" devices
	"$(BUILD)/examples/fashion_mnist"

# Tests run side by side, so idle threads must sleep rather than spin.
test test-full: export OMP_WAIT_POLICY ?= passive
# Otherwise PoCL builds each kernel a second time, at its first launch.
test: export POCL_WORK_GROUP_SPECIALIZATION ?= 0
test-full: export PLAIT_TEST_FULL = 1
test test-full:
	@scripts/install-packages test
	$(call configure,ON,-DPLAIT_PYTHON=ON)
	$(compile)
	@if library=$$(scripts/find-wgpu "$(BUILD)/wgpu"); then export PLAIT_WGPU_LIBRARY="$$library"; fi; \
	    ctest --test-dir "$(BUILD)" --parallel $(JOBS) --output-on-failure --no-tests=error $(CTEST_FLAGS)

install:
	$(call configure,OFF) -DCMAKE_INSTALL_PREFIX:PATH="$(patsubst ~/%,$(HOME)/%,$(PREFIX))"
	$(compile) --target plait_installable
	cmake --install "$(BUILD)"

lint:
	@scripts/install-packages lint
	$(call configure,ON,-DPLAIT_PYTHON=ON)
	JOBS=$(JOBS) scripts/lint "$(BUILD)"

bench: all
	$(PYTHON) bench/run.py --build "$(BUILD)"

clean:
	if [ -f "$(BUILD)/CMakeCache.txt" ]; then cmake --build "$(BUILD)" --target clean; fi
