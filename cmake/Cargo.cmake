# Has cargo build `clrheap_archive`, in the folder `clrheap_output`.

find_program(CARGO cargo PATHS "$ENV{HOME}/.cargo/bin" "$ENV{USERPROFILE}/.cargo/bin")
if(NOT CARGO)
    message(FATAL_ERROR "clrheap is built with Rust, and cargo is not on PATH. Install Rust, or set CARGO to its path.")
endif()
cmake_path(GET CARGO PARENT_PATH cargo_folder)
find_program(RUSTC NAMES $ENV{RUSTC} rustc HINTS "${cargo_folder}" REQUIRED)

function(clrheap_ask_rustc variable)
    execute_process(COMMAND "${RUSTC}" --print ${ARGN} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
        OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    file(TO_CMAKE_PATH "${answer}" answer)
    set(${variable} "${answer}" PARENT_SCOPE)
endfunction()
clrheap_ask_rustc(clrheap_rust_sysroot sysroot)

set(target_dir "${PROJECT_BINARY_DIR}/cargo")
if(PROJECT_IS_TOP_LEVEL AND CLRHEAP_BUILD_TESTS)
    # Cargo's own default, so that `cargo build --release` and CMake share one build.
    set(target_dir "${PROJECT_SOURCE_DIR}/target")
endif()
set(CLRHEAP_CARGO_TARGET_DIR "${target_dir}" CACHE PATH "Where cargo builds the library")
set(CLRHEAP_CARGO_OPTIONS "" CACHE STRING "A list of further options for cargo's build")

# Windows has two ABIs, and Rust's default need not be the C compiler's.
set(rust_target "")
if(MSVC)
    set(rust_target x86_64-pc-windows-msvc)
elseif(MINGW)
    set(rust_target x86_64-pc-windows-gnu)
endif()
set(CLRHEAP_RUST_TARGET "${rust_target}" CACHE STRING "Rust's name for the target, when cross-compiling")
if(CMAKE_CROSSCOMPILING AND NOT CLRHEAP_RUST_TARGET)
    message(FATAL_ERROR "To cross-compile clrheap, set CLRHEAP_RUST_TARGET, such as to aarch64-unknown-linux-gnu.")
endif()

cmake_path(APPEND CLRHEAP_CARGO_TARGET_DIR ${CLRHEAP_RUST_TARGET} release OUTPUT_VARIABLE clrheap_output)
set(clrheap_archive "${clrheap_output}/${CMAKE_STATIC_LIBRARY_PREFIX}clrheap${CMAKE_STATIC_LIBRARY_SUFFIX}")

set(clrheap_cargo_build "${CARGO}" build)
if(CLRHEAP_RUST_TARGET)
    # Both libraries are made from the archive, for which cargo needs no linker.
    set(clrheap_cargo_build "${CARGO}" rustc --lib --crate-type staticlib --target ${CLRHEAP_RUST_TARGET})
    clrheap_ask_rustc(standard_library target-libdir --target ${CLRHEAP_RUST_TARGET})
    if(NOT EXISTS "${standard_library}")
        if(NOT EXISTS "${clrheap_rust_sysroot}/lib/rustlib/src/rust/library")
            message(FATAL_ERROR "${RUSTC} has no standard library for ${CLRHEAP_RUST_TARGET}, nor the source of one. "
                                "Run `rustup target add ${CLRHEAP_RUST_TARGET}`, or install rust-src.")
        endif()
        message(STATUS "Rust's standard library for ${CLRHEAP_RUST_TARGET} will be built from its source")
        list(PREPEND clrheap_cargo_build "${CMAKE_COMMAND}" -E env RUSTC_BOOTSTRAP=1 "RUSTC=${RUSTC}")
        list(APPEND clrheap_cargo_build -Zbuild-std=std,panic_unwind)
    endif()
endif()
list(APPEND clrheap_cargo_build --release --locked --target-dir "${CLRHEAP_CARGO_TARGET_DIR}" ${CLRHEAP_CARGO_OPTIONS})

# It runs in every build: only cargo knows whether the library is up to date.
add_custom_target(clrheap_cargo
    COMMAND ${clrheap_cargo_build}
    BYPRODUCTS "${clrheap_archive}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    USES_TERMINAL VERBATIM)
