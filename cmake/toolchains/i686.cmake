# A toolchain file for 32-bit x86 Linux, with Debian's cross compilers.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR i686)
set(CMAKE_C_COMPILER i686-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER i686-linux-gnu-g++)
set(CLRHEAP_RUST_TARGET i686-unknown-linux-gnu CACHE STRING "Rust's name for the target")
