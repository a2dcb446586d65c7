# Has cargo build libclrheap.a and libclrheap.so into `clrheap_output`.

find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin")
if(NOT CARGO)
    message(FATAL_ERROR "clrheap is built with Rust, and cargo is not on PATH. Install Rust, or set CARGO to its path.")
endif()

set(target_dir "${PROJECT_BINARY_DIR}/cargo")
if(PROJECT_IS_TOP_LEVEL AND CLRHEAP_BUILD_TESTS)
    # Cargo's own default, so that `cargo build --release` and CMake share one build.
    set(target_dir "${PROJECT_SOURCE_DIR}/target")
endif()
set(CLRHEAP_CARGO_TARGET_DIR "${target_dir}" CACHE PATH "Where cargo builds the library")
set(CLRHEAP_RUST_TARGET "" CACHE STRING "Rust's name for the target, when cross-compiling")
cmake_path(APPEND CLRHEAP_CARGO_TARGET_DIR ${CLRHEAP_RUST_TARGET} release OUTPUT_VARIABLE clrheap_output)
if(CLRHEAP_RUST_TARGET)
    set(clrheap_cross --target ${CLRHEAP_RUST_TARGET}
        --config "target.${CLRHEAP_RUST_TARGET}.linker='${CMAKE_C_COMPILER}'")
elseif(CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "To cross-compile clrheap, set CLRHEAP_RUST_TARGET, such as to aarch64-unknown-linux-gnu.")
endif()

set(clrheap_cargo_build build --release --locked ${clrheap_cross} --target-dir "${CLRHEAP_CARGO_TARGET_DIR}")

# It runs in every build: only cargo knows whether the library is up to date.
add_custom_target(clrheap_cargo
    COMMAND "${CARGO}" ${clrheap_cargo_build}
    BYPRODUCTS "${clrheap_output}/libclrheap.so" "${clrheap_output}/libclrheap.a"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    USES_TERMINAL VERBATIM)
