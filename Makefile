# Each target installs what it lacks on Debian 12: packages through apt, and Python's into a
# virtual environment in this folder.

PYTHON ?= python3
BUILD := build/release
FORERUN := $(BUILD)/bin/forerun
DEV := .venv/bin
REFERENCE := .venv-reference/bin
export TF_CPP_MIN_LOG_LEVEL := 3
MAKEFLAGS += --no-print-directory

.PHONY: build demo test test-ray conformance wheel check-install
.PHONY: bench bench-gpu bench-minilm bench-ops bench-tensor lint lint-cpp lint-python format configure
.PHONY: decoders test-language bench-language test-sanitize-simd
.PHONY: test-pytorch bench-pytorch bench-quantization bench-serving bench-tables bench-zoo
.PHONY: bench-cores bench-gpu-tokens
.PHONY: configure-sanitize sanitize test-sanitize test-threads test-aarch64 test-slow seeds damage fuzz

build: configure
	cmake --build $(BUILD)

demo: configure
	cmake --build $(BUILD) --target forerun_cli
	cd examples/digits && ../../$(FORERUN) run digits.h5 --input seven.png --pixels 0:1 \
	  --top 3 --labels labels.txt

test: build
	@scripts/install_packages.sh requirements/debian-test.txt
	ctest --test-dir $(BUILD) --output-on-failure --parallel $$(nproc)
	$(DEV)/pytest $(ARGS)

SANITIZED := core eager io kernels ops passes runtime
configure-sanitize: configure
	@scripts/install_packages.sh requirements/debian-sanitize.txt
	@test -f build/sanitize/build.ninja || cmake --preset sanitize

sanitize: configure-sanitize
	cmake --build build/sanitize --target fuzz forerun_python $(SANITIZED:%=tests_%)

# Python itself is not instrumented: it needs the runtime preloaded, and its leaks are not ours.
test-sanitize: sanitize
	ctest --test-dir build/sanitize --output-on-failure --parallel $$(nproc) --exclude-regex 'docs|example|gpu|gl$$|threads'
	ASAN_OPTIONS=detect_leaks=0 \
	  LD_PRELOAD="$$(clang-22 -print-file-name=libclang_rt.asan-$$(uname -m).so) libstdc++.so.6" \
	  $(DEV)/pytest --capture=sys -o pythonpath="build/sanitize/python tests/import/onnx tests/import/tflite tests/support" tests/import $(ARGS)

# The kernels for AVX2 and AVX-512, which take too long to compile so for CI.
test-sanitize-simd: configure
	@scripts/install_packages.sh requirements/debian-sanitize.txt
	cmake --preset sanitize -B build/simd -DFORERUN_SANITIZERS=address,undefined -DFORERUN_SANITIZE_SIMD=ON
	cmake --build build/simd --target tests_eager tests_kernels tests_ops
	ctest --test-dir build/simd --output-on-failure --parallel $$(nproc) --tests-regex '^(eager|kernels|ops|integer)\.avx'

test-threads: configure
	@scripts/install_packages.sh requirements/debian-sanitize.txt
	cmake --preset sanitize -B build/threads -DFORERUN_SANITIZERS=thread
	cmake --build build/threads --target tests_core tests_ops tests_runtime
	TSAN_OPTIONS=die_after_fork=0 ctest --test-dir build/threads --output-on-failure --tests-regex '^(core|ops|runtime)'

test-aarch64:
	@scripts/install_packages.sh requirements/debian-aarch64.txt
	cmake -S tests/aarch64 -B build/aarch64 -G Ninja
	cmake --build build/aarch64
	qemu-aarch64 build/aarch64/tests
	FORERUN_BASELINE=1 qemu-aarch64 build/aarch64/tests --gtest_filter='Compressed.*:Integer.*'

seeds: build
	PYTHONPATH=$(BUILD)/python $(DEV)/python tests/fuzz/seeds.py build/seeds

damage: seeds
	$(BUILD)/bin/damage build/seeds build/damage 10000

# ARGS names targets. By default all run, side by side.
SECONDS ?= 1200
fuzz: sanitize seeds
	scripts/fuzz.sh $(SECONDS) $(ARGS)

# What is too slow for CI.
test-slow: build
	$(BUILD)/bin/tests_runtime --gtest_also_run_disabled_tests --gtest_filter='*DISABLED*'
	FORERUN_CHAIN_LENGTH=100000 $(DEV)/pytest tests/import/onnx/test_limits.py -k long_chain
	$(MAKE) damage test-sanitize-simd test-threads test-aarch64 conformance test-language test-pytorch check-install test-ray

test-ray: build .venv-ray/installed
	.venv-ray/bin/pytest tests/ray

test-pytorch: build .venv-pytorch/installed
	.venv-pytorch/bin/pytest tests/pytorch $(ARGS)

# Language models as their exporters write them. The trained ones are downloaded once.
LANGUAGE := PYTHONPATH=$(BUILD)/python:bench/language
decoders: .venv-genai/installed .venv-optimum/installed
	.venv-genai/bin/python bench/language/export_decoders.py build/decoders genai-f32 genai-int4
	.venv-optimum/bin/python bench/language/export_decoders.py build/decoders

test-language: build decoders
	$(LANGUAGE) .venv-genai/bin/pytest tests/language/test_genai_families.py
	$(LANGUAGE) .venv-optimum/bin/pytest tests/language --ignore tests/language/test_genai_families.py

# Compares with the frameworks themselves. TIER=quick runs a small seeded part.
TIER ?= full
conformance: build .venv-reference/installed
	FORERUN_CONFORMANCE=$(TIER) $(REFERENCE)/pytest tests/conformance $(ARGS)

wheel: configure
	scripts/build_wheel.sh $(DEV)

check-install: configure
	@scripts/install_packages.sh requirements/debian-install.txt
	scripts/check_install.sh

# `make bench ARGS=--help` lists the options.
bench: configure .venv-reference/installed
	cmake --build $(BUILD) --target forerun_python forerun_peak
	PYTHONPATH=$(BUILD)/python $(REFERENCE)/python bench/run.py $(ARGS)
	$(if $(ARGS),,$(MAKE) bench-tensor)

# llama.cpp is compiled for this machine, which takes some minutes.
bench-language: configure decoders .venv-reference/installed
	cmake --build $(BUILD) --target forerun_python
	$(REFERENCE)/pip install --quiet --disable-pip-version-check llama-cpp-python==0.3.38
	$(LANGUAGE) $(REFERENCE)/python bench/language/time_decoders.py build/decoders $(ARGS)

bench-zoo: .venv-torch/installed $(if $(findstring nncf,$(ARGS)),.venv-optimum/installed)
	$(MAKE) bench ARGS="--zoo tuned untuned $(ARGS)"

bench-pytorch: build .venv-pytorch/installed
	PYTHONPATH=$(BUILD)/python .venv-pytorch/bin/python bench/pytorch_files.py $(ARGS)

bench-quantization: build .venv-reference/installed
	PYTHONPATH=$(BUILD)/python $(REFERENCE)/python bench/quantization.py $(ARGS)

bench-tables: build .venv-reference/installed
	PYTHONPATH=$(BUILD)/python $(REFERENCE)/python bench/tables.py $(or $(ARGS),trees text)

bench-serving: build .venv-reference/installed
	$(REFERENCE)/python bench/serving.py $(FORERUN) $(ARGS)

bench-ops:
	$(MAKE) bench ARGS="--ops --seconds 0.05 $(ARGS)"

bench-minilm: configure .venv-reference/installed
	cmake --build $(BUILD) --target forerun_python
	PYTHONPATH=$(BUILD)/python $(REFERENCE)/python bench/minilm.py $(ARGS)

bench-tensor: configure .venv-torch/installed
	cmake --build $(BUILD) --target forerun_arrays
	.venv-torch/bin/python bench/arrays.py $(ARGS)

# Needs an NVIDIA GPU. `make bench-gpu ARGS=--help` lists the options.
bench-gpu: configure .venv-gpu/installed
	cmake --build $(BUILD) --target forerun_python
	PYTHONPATH=$(BUILD)/python .venv-gpu/bin/python bench/gpu.py $(ARGS)

bench-gpu-tokens: build .venv-gpu/installed
	$(LANGUAGE) .venv-gpu/bin/python bench/language/time_on_gpu.py $(ARGS)

bench-cores: build .venv-gpu/installed
	$(LANGUAGE) .venv-gpu/bin/python bench/cores.py $(ARGS)

configure: .venv/installed
	@scripts/install_packages.sh requirements/debian-build.txt
	@test -f $(BUILD)/build.ninja || cmake --preset release

.venv/installed: requirements/dev.txt
.venv-genai/installed: requirements/genai.txt
.venv-optimum/installed: requirements/optimum.txt
.venv-pytorch/installed: requirements/pytorch.txt
.venv-gpu/installed: requirements/gpu.txt
.venv-reference/installed: requirements/reference.txt
.venv-torch/installed: requirements/torch.txt
.venv-ray/installed: requirements/ray.txt
%/installed:
	@scripts/install_packages.sh requirements/debian-build.txt
	test -x $*/bin/pip || $(PYTHON) -m venv $*
	$*/bin/pip install --quiet --disable-pip-version-check --requirement $^
	@touch $@

# ONLY="src/io tests/io" narrows lint and format to some folders.
ONLY ?= bench examples include python scripts src tests
SOURCES = $(shell find $(ONLY) -name '*.cc' -o -name '*.h' -o -name '*.cu')
# A unit is a source, or the file in the build tree that includes a folder's sources.
UNITS = $(CURDIR)/(build/sanitize/)?($(shell echo $(ONLY) | tr " " "|")).*(\.cc|_cxx\.cxx)$$
TIDY = run-clang-tidy-22 -quiet -hide-progress -extra-arg=-w -extra-arg=-Qunused-arguments

lint: lint-python lint-cpp

lint-python: .venv/installed
	$(DEV)/ruff format --check $(ONLY)
	$(DEV)/ruff check $(ONLY)
	$(DEV)/mypy

lint-cpp: configure-sanitize
	@scripts/install_packages.sh requirements/debian-lint.txt
	$(DEV)/python scripts/check_includes.py
	@clang-format-14 --dry-run --Werror $(SOURCES)
	@# clang-tidy needs the generated header and the precompiled ones.
	@cd build/sanitize && ninja forerun_tflite $$(ninja -t targets all | grep -o '^[^/].*\.pch')
	@# Only the release build has all of the kernels' targets.
	$(TIDY) -p build/sanitize '^(?!.*/src/kernels/)$(UNITS)'
	$(TIDY) -p $(BUILD) '^(?=.*/src/kernels/)$(UNITS)'

format: .venv/installed
	@scripts/install_packages.sh requirements/debian-lint.txt
	@clang-format-14 -i $(SOURCES)
	$(DEV)/ruff format $(ONLY)
