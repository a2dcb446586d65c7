# The library and its tests on other platforms. Each target builds and runs everything, unless ONLY names topics of
# the C tests, or any of the PROGRAMS. CASES and EXCEPT are patterns for the names of tests:
#     make windows ONLY="fibers lisp" CASES=stress
# build/<platform>/run starts any program of that platform.

PROGRAMS = model lisp examples install msvc
ONLY =
CASES =
EXCEPT ?=
# If this is set, nothing is run.
BUILD_ONLY =
PLATFORMS = i686 arm musl-shared musl-static windows

.PHONY: $(PLATFORMS) musl platforms lint-platforms zig
musl: musl-shared musl-static

# What CI has time for. ARM shares its layout with i686 and its weak ordering with aarch64, and is left out.
EVERYWHERE = blocked_threads conservative_roots fibers globals threads
platforms: export EXCEPT = $(if $(TOO_LONG),$(TOO_LONG)|)^model.seeds_from_[1-9]0|^lisp.*(stress|command_line)
platforms: lint-platforms
	$(MAKE) i686 ONLY='$(EVERYWHERE) aligned_payloads concurrent_marking double_arrays nan_boxes object_layout size_limits model lisp'
	$(MAKE) musl-shared ONLY='$(EVERYWHERE) musl_threads'
	$(MAKE) musl-static ONLY='$(EVERYWHERE) musl_threads lisp'
	$(MAKE) windows ONLY='$(EVERYWHERE) commit_charge win32_files win32_stacks win32_threads win32_variables lisp install msvc'

# Nothing here can link for these, or run them.
UNLINKED_TARGETS = x86_64-pc-windows-msvc x86_64-apple-darwin aarch64-apple-darwin
lint-platforms: export RUSTC_BOOTSTRAP = 1
lint-platforms: export PATH := $(CROSS_PATH)
lint-platforms:
	cargo clippy --release --locked --target-dir $(CROSS_FOLDER) $(CROSS_PROFILE) $(UNLINKED_TARGETS:%=--target %) -- -D warnings

# An x64 kernel runs these itself. The loader must be that of their libc: one from libc6-i386 would spin.
I686_LIBC = /usr/i686-linux-gnu/lib
i686: OPTIONS = -DCMAKE_EXE_LINKER_FLAGS=-Wl,--dynamic-linker=$(I686_LIBC)/ld-linux.so.2,--disable-new-dtags,-rpath=$(I686_LIBC)

arm: LAUNCHER = qemu-arm -L /usr/arm-linux-gnueabihf
arm: export TEST_TOOL = emulator

# The one that NuGet.cmake fetches.
ZIG_VERSION = $(shell cat cmake/zig-version.txt)
ZIG_FOLDER = $(BUILD)/tools/zig-$(ZIG_VERSION)
ZIG = $(ZIG_FOLDER)/ziglang/zig
zig: $(ZIG_FOLDER)/installed
$(ZIG_FOLDER)/installed:
	$(PIP_INSTALL) $(ZIG_FOLDER) --no-compile ziglang==$(ZIG_VERSION)
	touch $@

musl-shared musl-static: zig
musl-shared musl-static: export ZIG_GLOBAL_CACHE_DIR = $(abspath $(BUILD))/tools/zig-cache
musl-shared musl-static: export ZIG_LOCAL_CACHE_DIR = $(ZIG_GLOBAL_CACHE_DIR)
musl-shared: OPTIONS = -DZIG=$(abspath $(ZIG)) -DCMAKE_EXE_LINKER_FLAGS=-dynamic
musl-static: OPTIONS = -DZIG=$(abspath $(ZIG)) -DCMAKE_EXE_LINKER_FLAGS=-static -DCLRHEAP_SHARED=OFF

# Wine's folder links to the root of the file system, and cargo follows links in every folder but its own.
WINE_FOLDER = $(CURDIR)/target/wine
# Wine takes the encoding of names from the locale. It is kept from fetching Mono and Gecko, and from opening a debugger.
WINE = env WINEPREFIX=$(WINE_FOLDER) WINEPATH=$(abspath $(BUILD))/windows WINEDEBUG=-all LC_ALL=C.UTF-8 \
	WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe,winedbg.exe=d
windows: LAUNCHER = $(WINE) wine
windows: export TEST_TOOL = wine
# Otherwise each test would start Wine's services, which would hold its output open.
windows: BEFORE = mkdir -p $(WINE_FOLDER) && trap '$(WINE) wineserver --kill' EXIT && \
	($(WINE) wineserver --persistent; $(WINE) wine wineboot) >$(WINE_FOLDER)/boot.log 2>&1 &&

topics = $(filter-out $(PROGRAMS),$(ONLY))
# CTest starts each of these to ask for its cases, and naming none would mean all.
listed = $(if $(ONLY),$(or $(topics),static_library))
targets = $(if $(ONLY),$(if $(topics),c_tests) $(patsubst %,%_tests,$(filter $(PROGRAMS),$(ONLY))),all)
names = $(subst $(space),|,$(strip $(patsubst examples,example porting bytecode,$(ONLY))))
pattern = $(if $(ONLY),^($(names))($(if $(CASES),\..*($(CASES)),\.|$$)),$(or $(CASES),.))

$(PLATFORMS): export PATH := $(CROSS_PATH)
$(PLATFORMS): export TEST_LAUNCHER = $(if $(LAUNCHER),$(abspath $(BUILD))/$@/run)
$(PLATFORMS): export TEST_LISTER = $(TEST_LAUNCHER)
$(PLATFORMS): $(CMAKE)
	mkdir -p $(BUILD)/$@
	printf '#!/bin/sh\nexec %s "$$@"\n' '$(LAUNCHER)' >$(BUILD)/$@/run && chmod +x $(BUILD)/$@/run
	$(CMAKE_BIN)cmake -S . -B $(BUILD)/$@ --log-level=WARNING $(CROSS_OPTIONS) $(OPTIONS) \
		--toolchain $(CURDIR)/cmake/toolchains/$(firstword $(subst -, ,$@)).cmake \
		-DCMAKE_CROSSCOMPILING_EMULATOR=$(abspath $(BUILD))/$@/run -DCLRHEAP_TOPICS='$(subst $(space),;,$(listed))'
	$(CMAKE_BIN)cmake --build $(BUILD)/$@ --parallel $(JOBS) --target $(targets)
	$(if $(BUILD_ONLY),,$(BEFORE) $(CTEST) $(BUILD)/$@ -R '$(pattern)' $(if $(EXCEPT),-E '$(EXCEPT)'))
