# The C tests under other tools. Each target names its run, so any one can be asked for:
#     make sanitize-clang-O0 valgrind-gcc-O2 aarch64-65536 MATRIX=full TOPICS="fibers fork"

MATRIX = quick
ifeq ($(MATRIX),full)
NO_TOPICS = $(foreach folder,harness plugins musl windows,c-tests/$(folder)/%)
TOPICS = $(basename $(notdir $(filter-out $(NO_TOPICS),$(wildcard c-tests/*/*.c c-tests/*/*.cpp))))
SANITIZER_BUILDS = gcc-O0 gcc-O2 clang-O0 clang-O2
VALGRIND_BUILDS = $(SANITIZER_BUILDS)
PAGE_SIZES = 4096 16384 65536
else ifeq ($(MATRIX),quick)
TOPICS = blocked_threads cards concurrent_evacuation concurrent_marking conservative_roots cpp_roots fibers finalizers \
	fork frugal_calls globals os_manuals parallel threads weak_slots zeroing
TOO_LONG = million|idle_|slow_thread|stray_words|any_kind_of_object|share_a_stack_with
# Valgrind takes seconds to start, so it gets only a few cases.
VALGRIND_CASES = a_field_keeps|fiber_that_has_run|of_a_native_thread|views_and_kept|fibers_collect_with_cons|$\
	of_the_executable|read_into_an|found_late|locked_pages|slot_is_cleared_unless
SANITIZER_BUILDS = gcc-O0 clang-O2
VALGRIND_BUILDS = gcc-O2
# The other platforms have small pages.
PAGE_SIZES = 65536
else
$(error MATRIX is "$(MATRIX)", but must be quick or full)
endif

# The folder of the Rust compiler for other platforms, if the usual one lacks their standard libraries and its source.
CROSS_RUST_BIN ?=
CROSS_PATH := $(if $(CROSS_RUST_BIN),$(CROSS_RUST_BIN):)$(PATH)
# Cargo gets a folder of its own, since another version of Rust would rebuild all that the two share.
CROSS_FOLDER = $(CURDIR)/target/cross
CROSS_PROFILE = --config=$(CURDIR)/cmake/cross-profile.toml
CROSS_OPTIONS = -DCLRHEAP_CARGO_TARGET_DIR=$(CROSS_FOLDER) -DCLRHEAP_CARGO_OPTIONS=$(CROSS_PROFILE)
# Both tools keep a record of each reserved page, which for a heap's default range takes seconds.
QEMU = qemu-aarch64 -L /usr/aarch64-linux-gnu -R 8G -E MALLOC_ARENA_MAX=2
VALGRIND = prlimit --as=8589934592 valgrind --quiet --error-exitcode=1 --fair-sched=yes

.PHONY: checked faults sanitize valgrind aarch64
sanitize: $(SANITIZER_BUILDS:%=sanitize-%)
valgrind: $(VALGRIND_BUILDS:%=valgrind-%)
aarch64: $(PAGE_SIZES:%=aarch64-%)

CTEST = $(CMAKE_BIN)ctest --parallel $(JOBS) --output-on-failure --no-tests=error --test-dir
space = $() $()
CHOSEN_CASES = $(if $(TOO_LONG),-E '$(TOO_LONG)')

# Arguments: the build folder, and CMake's options.
build_topics = $(CMAKE_BIN)cmake -S . -B $1 --log-level=WARNING $2 && \
	$(CMAKE_BIN)cmake --build $1 --parallel $(JOBS) --target c_tests
CHOSEN_TOPICS = -DCLRHEAP_TOPICS='$(subst $(space),;,$(strip $(TOPICS)))'

# From a name such as gcc-O2. Valgrind 3.19 cannot read clang's DWARF 5.
compiler = $(firstword $(subst -, ,$*))
flags = '-$(lastword $(subst -, ,$*)) -gdwarf-4'
COMPILER_OPTIONS = -DCMAKE_C_COMPILER=$(compiler) -DCMAKE_CXX_COMPILER=$(subst gcc,g,$(compiler))++ \
	-DCMAKE_C_FLAGS_RELWITHDEBINFO=$(flags) -DCMAKE_CXX_FLAGS_RELWITHDEBINFO=$(flags)

faults: configure
	$(CMAKE_BIN)cmake --build $(BUILD) --parallel $(JOBS) --target $(patsubst c-tests/os/%.c,test_%,$(wildcard c-tests/os/refusal_*.c))
	$(CTEST) $(BUILD) -R '^refusal_'

# The assertions include the order of locks. Only MATRIX=full runs these cases.
SLOW_CASES = checkerboard_of_four|dropped_after_the_heap_has_come|spike_decays|once_it_has_shrunk|$\
	model.seeds_from_[23]
checked: export CARGO_PROFILE_RELEASE_DEBUG_ASSERTIONS = true
checked: export CARGO_PROFILE_RELEASE_LTO = off
checked: export CARGO_PROFILE_RELEASE_CODEGEN_UNITS = 8
checked: configure
	$(call build_topics,$(BUILD)/$@,-DCLRHEAP_CARGO_TARGET_DIR=$(CURDIR)/target/$@) model
	$(CTEST) $(BUILD)/$@/c-tests $(if $(TOO_LONG),-E '$(SLOW_CASES)')
	$(CTEST) $(BUILD)/$@/tests/model $(if $(TOO_LONG),-E '$(SLOW_CASES)')

# Cases end without freeing what they took. os_refusal.it_also_runs_under_valgrind looks for the library's leaks.
sanitize-%: configure
	$(call build_topics,$(BUILD)/$@,$(CHOSEN_TOPICS) $(COMPILER_OPTIONS) -DCLRHEAP_SANITIZE=ON)
	ASAN_OPTIONS=detect_leaks=0 $(CTEST) $(BUILD)/$@/c-tests $(CHOSEN_CASES)

valgrind-%: configure
	$(call build_topics,$(BUILD)/$@,$(CHOSEN_TOPICS) $(COMPILER_OPTIONS))
	TEST_TOOL=valgrind TEST_LAUNCHER='$(VALGRIND)' $(CTEST) $(BUILD)/$@/c-tests $(CHOSEN_CASES) \
		$(if $(VALGRIND_CASES),-R '$(VALGRIND_CASES)')

# Building the standard library needs this variable, and some macros are built again whenever it changes.
aarch64-%: export RUSTC_BOOTSTRAP = 1
aarch64-%: export PATH := $(CROSS_PATH)
aarch64-%: configure
	$(call build_topics,$(BUILD)/aarch64,$(CHOSEN_TOPICS) $(CROSS_OPTIONS) --toolchain cmake/toolchains/aarch64.cmake)
	TEST_TOOL=emulator TEST_LISTER='$(QEMU)' TEST_LAUNCHER='$(QEMU) -p $*' TEST_PAGE_SIZE=$* \
		$(CTEST) $(BUILD)/aarch64/c-tests $(CHOSEN_CASES)
