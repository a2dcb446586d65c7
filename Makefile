# make                   builds the library, the examples and the C tests
# make test              runs the tests
# make faults            fails each call that the library makes of the OS; make test does too
# make checked           runs the C tests and the model test with the library's debug assertions on
# make sanitize valgrind aarch64 [MATRIX=full]
#                        runs the C tests under those tools; see docs/guarantees.md
# make i686 arm musl windows [ONLY="cards model"]
#                        builds for those platforms, and runs the C tests, the model test and the examples there
# make platforms         runs the part of those that CI does, and lints the library for MSVC and macOS
# make demo [FILE=path]  counts the words of a text in the example Lisp
# make bench [ARGS=...]  compares clrheap with other collectors; ARGS=--help lists the options
# make cliffs [ARGS=...] hunts for programs that cost the collector too much; ARGS=--help lists the options
# make loom              tries the threads' protocols in every order
# make soak [MINUTES=20] runs the model test for that long; SEED=n repeats a run
# make fuzz [SECONDS=20] runs each fuzz target for that long
# make nuget             builds the package for .NET into build/nuget
# make lint              checks formatting, lints and types
# make header            updates include/clrheap.h and the table of docs/api.md from src/capi
# make abi-baseline      makes today's ABI the one that later libraries must keep

FILE = README.md
MINUTES = 20
SEED = $(shell date +%s)000000
BUILD = build
PYTHON = python3
JOBS = $(shell nproc)

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all loom fuzz configure test demo bench cliffs soak nuget lint header abi-baseline clean

# Tools come from PyPI into the build folder, which needs no root.
PIP_INSTALL = $(PYTHON) -m pip install --quiet --disable-pip-version-check --upgrade --target
LINTERS = $(BUILD)/tools/linters

ifeq ($(shell command -v cmake),)
CMAKE_BIN = $(BUILD)/tools/cmake/data/bin/
CMAKE = $(CMAKE_BIN)cmake
$(CMAKE):
	$(PIP_INSTALL) $(BUILD)/tools cmake >&2
endif

all: configure
	$(CMAKE_BIN)cmake --build $(BUILD) --parallel $(JOBS)
.DEFAULT_GOAL = all

configure: $(CMAKE)
	@$(CMAKE_BIN)cmake -S . -B $(BUILD) -DCLRHEAP_BUILD_TESTS=ON --log-level=WARNING >&2

test: all
	cargo test --features header
	$(CMAKE_BIN)ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error

# The path travels in the environment, so that neither make nor the shell reads its spaces, quotes or $.
# Not every shell expands the ~ in FILE=~/text, so the recipe does.
unexport FILE
demo: export DEMO_FILE = $(value FILE)
demo: configure
	@$(CMAKE_BIN)cmake --build $(BUILD) --parallel $(JOBS) --target clrlisp >&2
	@case $$DEMO_FILE in "~/"*) DEMO_FILE=$$HOME/$${DEMO_FILE#??};; esac; \
	$(BUILD)/examples/lisp/clrlisp --stats examples/lisp/programs/wordcount.lisp "$$DEMO_FILE"

loom:
	cargo test --manifest-path tests/loom/Cargo.toml --target-dir $(BUILD)/loom

# Sanitizers need a nightly compiler. Debug assertions and the heap's verifier take their place.
SECONDS = 20
FUZZ_TARGETS = $(basename $(notdir $(wildcard fuzz/targets/*.rs)))
fuzz: export PATH := $(PATH):$(abspath $(BUILD))/tools/bin
fuzz:
	cargo fuzz --version || cargo install --locked --root $(BUILD)/tools cargo-fuzz
	mkdir -p fuzz/corpus/settings_file && cp tests/configuration/data/*.json fuzz/corpus/settings_file
	for target in $(FUZZ_TARGETS); do \
	    cargo fuzz run --sanitizer none --debug-assertions --target-dir $(BUILD)/fuzz $$target \
	        -- -max_total_time=$(SECONDS) -len_control=0 -max_len=2048 || exit; \
	done

bench:
	@$(PYTHON) benches/run.py --build-dir $(BUILD)/peers --charts docs $(ARGS)

cliffs: configure
	@$(CMAKE_BIN)cmake --build $(BUILD) --parallel $(JOBS) --target cliff_programs >&2
	@$(PYTHON) tests/cliffs/cliffs.py --programs $(BUILD)/tests/cliffs $(ARGS)

soak: configure
	@$(CMAKE_BIN)cmake --build $(BUILD) --parallel $(JOBS) --target model >&2
	@cd $(BUILD) && tests/model/model soak "$(MINUTES)" "$(SEED)"

nuget: configure
	$(CMAKE_BIN)cmake --build $(BUILD) --parallel $(JOBS) --target nuget

# include/clrheap.h is generated, and the ABI baseline and benches/c are frozen.
C_SOURCES = $(filter-out include/clrheap.h tests/abi/baseline/% benches/c/%,$(shell \
	find include c-tests tests/abi tests/install tests/msvc tests/wine tests/readers tests/dotnet tests/model tests/cliffs examples benches \
	-name '*.[ch]' -o -name '*.[ch]pp'))

lint: export PYTHONPATH = $(LINTERS)
lint: $(LINTERS)/installed
	cargo fmt --check
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	cargo fmt --check --all --manifest-path tests/loom/Cargo.toml
	cargo clippy --all-targets --features header -- -D warnings
	@$(LINTERS)/clang_format/data/bin/clang-format --dry-run --Werror $(C_SOURCES)
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy

$(LINTERS)/installed: .ci/linters.txt
	$(PIP_INSTALL) $(LINTERS) --requirement $<
	touch $@

# build.rs writes the header into a folder that only cargo's messages name.
header:
	cargo check --features header --message-format=json-render-diagnostics | $(PYTHON) cmake/copy_header.py include
	$(PYTHON) tests/abi/api_page.py

abi-baseline: configure
	$(CMAKE_BIN)cmake --build $(BUILD) --target clrheap
	$(PYTHON) tests/abi/guard.py --refresh $(BUILD)/libclrheap.so

include cmake/tools.mk cmake/platforms.mk

clean:
	rm -rf $(BUILD) target
