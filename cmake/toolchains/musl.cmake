# A toolchain file for x64 Linux with musl. It takes Zig, from PATH or ZIG, since musl-gcc has no C++ library.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
find_program(ZIG zig REQUIRED)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG)
set(CMAKE_C_COMPILER "${ZIG}" cc -target x86_64-linux-musl)
set(CMAKE_CXX_COMPILER "${ZIG}" c++ -target x86_64-linux-musl)
set(CLRHEAP_RUST_TARGET x86_64-unknown-linux-musl CACHE STRING "Rust's name for the target")

# Left alone, Zig adds a sanitizer to a build that is not optimised.
# Its stub of libc.so has all variables at one address, so a program that had copies of them would mix them up.
set(CMAKE_C_FLAGS_INIT "-fno-sanitize=undefined -fPIC")
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT}")
# Zig links its unwinder only for C++.
set(CMAKE_C_STANDARD_LIBRARIES_INIT -lunwind)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
find_program(CMAKE_LINKER ld REQUIRED)
find_program(CMAKE_OBJCOPY objcopy REQUIRED)
find_program(CMAKE_OBJDUMP objdump REQUIRED)
