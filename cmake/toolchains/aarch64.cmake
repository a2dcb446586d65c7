# A toolchain file for AArch64 Linux, with Debian's cross compilers.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CLRHEAP_RUST_TARGET aarch64-unknown-linux-gnu CACHE STRING "Rust's name for the target")
