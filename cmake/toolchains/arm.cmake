# A toolchain file for ARMv7 Linux with hardware floating point, with Debian's cross compilers.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR armv7l)
set(CMAKE_C_COMPILER arm-linux-gnueabihf-gcc)
set(CMAKE_CXX_COMPILER arm-linux-gnueabihf-g++)
set(CLRHEAP_RUST_TARGET armv7-unknown-linux-gnueabihf CACHE STRING "Rust's name for the target")
# Or GCC notes each use of a container whose ABI changed in its release 7.1.
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)
