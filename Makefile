# Shortcuts over the presets in CMakePresets.json. Each installs the Debian packages that it lacks.
#
#   make test [PRESET=asan] [CC=clang-22] [SUITES=chan,locks] [ARGS="-R close"]
#   make build [PRESET=release]       cmake --list-presets names them all
#   make stress [PRESET=tsan] [SECONDS=1800] [SEED=1]
#   make firmware [BOARD=rv32imc]
#   make cross [ARGS="rv32imc cortex-m"]

PRESET ?= default
BOARD ?= rv32imc
SECONDS ?= 60
SEED ?= 1
JOBS ?= $(shell nproc)

removed_options := $(foreach name,OPT SANITIZE VALGRIND CPU,$(if $($(name)),$(name)=$($(name)))) \
	$(if $(filter weft-cc,$(notdir $(CC))),CC=weft-cc)
ifneq ($(and $(strip $(removed_options)),$(filter build test test-all stress,$(MAKECMDGOALS))),)
$(error $(strip $(removed_options)): presets replace this, as in `make test PRESET=asan`. \
	CHANGELOG.md gives the preset for each option of 0.1)
endif

# CC on the command line overrides a preset's compiler, and implies the matching CXX.
ifeq ($(origin CC),command line)
export CXX := $(patsubst %cc,%c++,$(patsubst ./%,%,$(dir $(CC)))$(subst clang,clang++,$(subst gcc,g++,$(notdir $(CC)))))
compilers := -DCMAKE_C_COMPILER=$(CC) -DCMAKE_CXX_COMPILER=$(CXX)
endif

# Usage: $(call build_preset,PRESET,TARGET,CMAKE_OPTIONS)
build_preset = tools/configure.sh $(1) $(compilers) $(3) && \
	cmake --build build/$(1) -j$(JOBS) --target $(2) -- --quiet

.PHONY: run build test test-all stress coverage firmware cross bench docs lint format clean
MAKEFLAGS += --no-print-directory

run:
	@$(call build_preset,run,all)
	@for example in examples/*.c; do \
		echo "== $$example" && build/run/$${example%.c} || exit; \
	done
	@echo "== To serve this directory over HTTP: build/run/examples/http_server ."

build:
	@$(call build_preset,$(PRESET),all,$(if $(SUITES),-DWEFT_TEST_SUITES=$(SUITES)))

test: build
	ctest --test-dir build/$(PRESET) -j$(JOBS) --output-on-failure --no-tests=error --timeout 300 $(ARGS)

test-all:
	@tests/all-presets.sh test

# The two back ends run at once, which adds to the contention.
stress:
	@$(call build_preset,$(PRESET),stress)
	@printf '%s\n' epoll uring | xargs -P2 -I{} bash -o pipefail -c \
		'WEFT_IO={} build/$(PRESET)/tests/stress $(SECONDS) $(SEED) | sed -u "s/^/{}: /"'

coverage:
	@$(call build_preset,coverage,all)
	@tests/coverage.sh

firmware:
	@tools/need-target.sh $(BOARD)
	@$(call build_preset,firmware,run-sensor,-DWEFT_BOARD=$(BOARD))

cross:
	@tests/ports/cross.sh $(ARGS)

bench:
	@$(call build_preset,bench,all)
	@bench/build-peers.sh build/bench/bench
	@bench/compare.py build/bench/bench $(ARGS)

docs:
	@tools/need.sh python3
	tools/reference.py markdown >docs/api.md

lint:
	@tools/lint.sh $(ARGS)

format:
	@tools/need.sh git clang-format-22
	clang-format-22 -i $$(git ls-files --cached --others --exclude-standard '*.c' '*.h' '*.cpp')

clean:
	rm -rf build
