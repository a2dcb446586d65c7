# The library and its tests on other platforms. Each target builds and runs everything, unless ONLY names topics of
# the C tests, or any of the PROGRAMS. CASES is a pattern for the names of tests:
#     make windows ONLY="fibers lisp" CASES=stress
# build/<platform>/run starts any program of that platform.

PROGRAMS = model lisp examples install msvc
ONLY =
CASES =
PLATFORMS = i686 arm musl-shared musl-static windows

.PHONY: $(PLATFORMS) musl
musl: musl-shared musl-static

# An x64 kernel runs these itself. The loader must be that of their libc: one from libc6-i386 would spin.
I686_LIBC = /usr/i686-linux-gnu/lib
i686: OPTIONS = -DCMAKE_EXE_LINKER_FLAGS=-Wl,--dynamic-linker=$(I686_LIBC)/ld-linux.so.2,--disable-new-dtags,-rpath=$(I686_LIBC)

arm: LAUNCHER = qemu-arm -L /usr/arm-linux-gnueabihf
arm: export TEST_TOOL = emulator

# The one that NuGet.cmake fetches.
ZIG_VERSION = $(file <cmake/zig-version.txt)
ZIG = $(BUILD)/tools/zig-$(ZIG_VERSION)/ziglang/zig
$(ZIG):
	$(PIP_INSTALL) $(BUILD)/tools/zig-$(ZIG_VERSION) --no-compile ziglang==$(ZIG_VERSION)

musl-shared musl-static: $(ZIG)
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
	$(BEFORE) $(CTEST) $(BUILD)/$@ -R '$(pattern)'
