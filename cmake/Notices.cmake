# Gathers the licence notices of the code inside the libraries, and lists their files in `clrheap_notices`.
# That is part of the build, since whoever installs may have no cargo.

set(crate_notices "${PROJECT_BINARY_DIR}/third-party-notices.txt")
set(clrheap_notices "${crate_notices}")

set(CLRHEAP_RUST_NOTICES "" CACHE FILEPATH "The notices of Rust's standard library, if not the toolchain's own file")
set(rust_notices "${clrheap_rust_sysroot}/share/doc/rust/COPYRIGHT-library.html")
if(CLRHEAP_RUST_NOTICES)
    if(NOT EXISTS "${CLRHEAP_RUST_NOTICES}")
        message(FATAL_ERROR "CLRHEAP_RUST_NOTICES is ${CLRHEAP_RUST_NOTICES}, which does not exist.")
    endif()
    list(APPEND clrheap_notices "${CLRHEAP_RUST_NOTICES}")
elseif(EXISTS "${rust_notices}")
    list(APPEND clrheap_notices "${rust_notices}")
else()
    message(WARNING "${rust_notices} does not exist, so what is installed will lack the notices of Rust's standard "
                    "library. Before you redistribute it, set CLRHEAP_RUST_NOTICES to the file that has them.")
endif()

set(script "${CMAKE_CURRENT_LIST_DIR}/write_notices.cmake")
add_custom_command(OUTPUT "${crate_notices}"
    COMMAND "${CMAKE_COMMAND}" "-DCARGO=${CARGO}" "-DRUSTC=${RUSTC}" "-DBUILD=${clrheap_cargo_build}"
            "-DRUST_TARGET=${CLRHEAP_RUST_TARGET}" "-DOUTPUT=${crate_notices}" -P "${script}"
    DEPENDS "${clrheap_archive}" "${script}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Gathering the licence notices of clrheap's crates"
    VERBATIM)
add_custom_target(clrheap_notices DEPENDS "${crate_notices}")
add_dependencies(clrheap_notices clrheap_cargo)
foreach(library IN LISTS clrheap_libraries)
    add_dependencies(${library} clrheap_notices)
endforeach()
