PYTHON ?= python3
BIN := .venv/bin

DEMO_PACKAGES := gcc libc6-dev python3-venv libvulkan-dev mesa-vulkan-drivers glslang-tools
TEST_PACKAGES := g++ spirv-tools spirv-cross vulkan-validationlayers vulkan-tools xvfb xauth mesa-utils libgl1-mesa-dri \
	clang-22 clang-tools-22 llvm-22 libomp-22-dev liboffload-22-dev openmpi-bin \
	lld-22 gcc-riscv64-unknown-elf qemu-system-misc chromium firefox-esr fonts-dejavu-core git procps
C_FILES := $(wildcard firmware/*.[ch] tests/firmware/*.[ch] benchmarks/*.c bundle/*.c probes/*/*.[ch] probes/*/*/*.[ch] tests/programs/*.[ch] tests/programs/*.cpp examples/*/*.c)
PROBE_INPUTS := $(wildcard probes/*.py probes/*/*.py probes/*/*.[ch] probes/*/*/*.[ch] \
	src/gpusonde/wire/*.py src/gpusonde/client/*.py src/gpusonde/cases/formats.py src/gpusonde/replay/*.py)
LAYER := src/gpusonde/_probes/libgpusonde_vulkan.so

CONDA_CREATE := micromamba create -y -q --override-channels -c conda-forge -p
SWIFTSHADER := /usr/lib/chromium/vk_swiftshader_icd.json

.PHONY: ready demo quick snapshots test test-newer test-drivers test-compilers test-swiftshader test-level-zero test-renode test-install test-bundle bundle real dist docs lint format bench soak fuzz demo-packages test-packages

demo: $(LAYER) build/blur/blur build/blur/blur.spv build/blur/softmax.spv
	scripts/with-driver $(BIN)/gpusonde check --only 200 -- build/blur/blur build/blur/softmax.spv; test $$? = 1
	scripts/with-driver $(BIN)/gpusonde run --only 0..3 -- build/blur/blur build/blur/blur.spv

quick: ready
	$(BIN)/pytest -n auto --dist worksteal --no-driver tests/unit tests/passes $(PYTEST_FLAGS)

# Rewrites tests/passes/snapshots from what the passes make.
snapshots: ready
	$(BIN)/pytest --no-driver --update-snapshots tests/passes/test_snapshots.py

test: ready node_modules/.tools
	scripts/with-driver $(BIN)/pytest -n auto --dist worksteal $(PYTEST_FLAGS)

# The newer lavapipe has every feature that the tests use, so there a skip is a failure.
test-newer: ready
	scripts/with-newer-vulkan $(BIN)/pytest -n auto --dist worksteal --no-skips \
		-m 'unit or passes or (device and not driver_independent) or newer_vulkan' $(PYTEST_FLAGS)

test-drivers: test-compilers test-swiftshader test-level-zero

test-level-zero: ready build/level-zero/installed
	$(BIN)/pytest -n auto --dist worksteal --no-skips tests/level_zero $(PYTEST_FLAGS)

build/level-zero/installed: scripts/set-up-level-zero | test-packages
	scripts/set-up-level-zero $(@D)

# The first run puts RADV, NVK, turnip and ANV in build/shim-drivers.
test-compilers: ready
	scripts/with-shim-driver radv /bin/true
	scripts/with-driver $(BIN)/pytest -n auto --dist worksteal --no-skips tests/drivers $(PYTEST_FLAGS)

test-swiftshader: ready
	VK_DRIVER_FILES=$(SWIFTSHADER) $(BIN)/pytest -n auto --dist worksteal --device SwiftShader \
		-m 'device and not driver_independent' $(PYTEST_FLAGS)

# The first run puts Renode, 974 MB, in build/renode.
test-renode: ready
	scripts/with-renode scripts/with-driver $(BIN)/pytest -n auto --dist worksteal --no-skips \
		tests/renode $(PYTEST_FLAGS)

test-install: test-packages dist
	scripts/with-driver $(BIN)/pytest -n auto --dist worksteal tests/installing $(PYTEST_FLAGS)

# Programs that others wrote, at their real size. The first run downloads them into build/real.
real: ready .venv/.real
	scripts/with-newer-vulkan $(BIN)/pytest tests/real $(PYTEST_FLAGS)

# The wheel is built from the sdist, and then gets the oldest manylinux tag that it can have.
dist: .venv/.tools
	rm -rf dist build/dist
	$(BIN)/python -m build -q -o build/dist
	PATH="$(CURDIR)/$(BIN):$$PATH" auditwheel repair -w dist build/dist/*.whl
	mv build/dist/*.tar.gz dist

# For a machine with a GPU and no network. conda-forge's programs run on any glibc since 2.17.
bundle: .venv/.tools build/bundle/installed
	@scripts/install-system-packages git spirv-cross
	$(BIN)/python -m bundle.pack build/bundle

build/bundle/installed:
	rm -rf $(@D)
	$(CONDA_CREATE) $(CURDIR)/$(@D) 'vulkan-validation-layers>=1.4.341' libvulkan-loader libvulkan-headers \
		vulkan-tools spirv-tools glslang libegl libgl libglx libopengl xorg-libxext
	touch $@

# Runs the bundle with no network, in a root that holds only what it assumes. Needs `unshare -rmn`.
test-bundle: bundle build/bare-root/installed
	$(BIN)/pytest --no-driver --no-skips tests/offline $(PYTEST_FLAGS)

build/bare-root/installed: scripts/make-bare-root | demo-packages
	scripts/with-newer-vulkan scripts/make-bare-root $(@D)
	touch $@

lint: .venv/.tools node_modules/.tools $(LAYER)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	node_modules/.bin/biome check --error-on-warnings
	node_modules/.bin/tsc
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	CFLAGS=-Werror $(BIN)/python -m probes.build

docs: ready
	$(BIN)/python scripts/command_reference.py >docs/commands.md
	PATH="$(CURDIR)/$(BIN):$$PATH" scripts/with-driver python scripts/screenshot.py

format: .venv/.tools node_modules/.tools
	$(BIN)/ruff format .
	node_modules/.bin/biome format --write
	$(BIN)/clang-format -i $(C_FILES)

bench: ready .venv/.real build/level-zero/installed
	@scripts/install-system-packages ffmpeg
	PYTHONPATH=tests:tests/real:tests/level_zero scripts/with-newer-vulkan $(BIN)/python -m benchmarks $(BENCH)

soak: ready
	PYTHONPATH=tests scripts/with-driver $(BIN)/python -m stress.soak
	PYTHONPATH=tests scripts/with-driver $(BIN)/python -m stress.kills
	PYTHONPATH=tests scripts/with-driver $(BIN)/python -m stress.adversity
	PYTHONPATH=tests scripts/with-driver $(BIN)/python -m stress.scale

FUZZ_SECONDS ?= 60
fuzz: ready
	$(BIN)/pip install -q atheris
	PYTHONPATH=tests scripts/with-driver $(BIN)/python -m stress.fuzz $(FUZZ_SECONDS) $(FUZZ)
	PYTHONPATH=tests $(BIN)/python -m stress.hostile_traces

# Where Python may not write bytecode, each of thousands of runs would compile gpusonde again.
ready: test-packages .venv/.tools $(LAYER)
	@$(BIN)/python -m compileall -q src

demo-packages:
	@scripts/install-system-packages $(DEMO_PACKAGES)

test-packages: demo-packages
	@scripts/install-system-packages $(TEST_PACKAGES)

.venv/.package: pyproject.toml | demo-packages
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e . vulkan-object
	touch $@

.venv/.tools: .venv/.package
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

node_modules/.tools: package.json
	@command -v npm >/dev/null || scripts/install-system-packages npm
	npm install --silent --no-audit --no-fund
	touch $@

.venv/.real: .venv/.tools
	$(BIN)/pip install -q -e '.[real]'
	touch $@

$(LAYER): $(PROBE_INPUTS) | .venv/.package
	$(BIN)/python -m probes.build

build/blur/blur: examples/blur/blur.c | demo-packages
	mkdir -p $(@D)
	$(CC) -g -O1 -Wall -Wextra $< -lvulkan -o $@

build/blur/blur.spv: examples/blur/blur.comp
build/blur/softmax.spv: examples/softmax/softmax.comp
build/blur/blur.spv build/blur/softmax.spv: | demo-packages
	mkdir -p $(@D)
	glslangValidator --quiet -V -g $^ -o $@
