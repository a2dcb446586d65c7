# The libraries for Linux: see Libraries.cmake.

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

set(clrheap_system_libraries util rt m dl)
set(clrheap_pkg_config_flags -Wl,-z,nodelete -pthread)
set(clrheap_pkg_config_archive -l:libclrheap.a)

# Cargo's archive exposes all of Rust's standard library, which would clash with another Rust library's copy.
# So it is linked into one object, in which all but the exports are local. Section groups go too, or the final
# link would merge them with that other copy's. So do the libc names that only dropped code used, which `ld -r`
# turns from weak into required, and the embedded bitcode.
list(TRANSFORM exports PREPEND --undefined= OUTPUT_VARIABLE roots)
list(TRANSFORM exports PREPEND --keep-global-symbol= OUTPUT_VARIABLE globals)
set(object "${PROJECT_BINARY_DIR}/clrheap.o")
add_custom_command(OUTPUT "${object}"
    COMMAND "${CMAKE_LINKER}" -r --gc-sections ${roots} "${clrheap_archive}" -o "${object}.whole"
    COMMAND "${CMAKE_OBJCOPY}" ${globals} --remove-section=.group --remove-section=.llvmbc --remove-section=.llvmcmd
            --wildcard --strip-unneeded-symbol=[a-z]* --strip-unneeded-symbol=_[_a-z]* "${object}.whole" "${object}"
    COMMAND "${CMAKE_COMMAND}" -E rm "${object}.whole"
    DEPENDS "${clrheap_archive}" "${header}"
    COMMENT "Hiding all but clrheap's exports"
    VERBATIM)
# One owner for the command, or a parallel build would run it for both libraries at once.
add_custom_target(clrheap_object DEPENDS "${object}")
add_dependencies(clrheap_object clrheap_cargo)

function(clrheap_add_object target)
    target_sources(${target} PRIVATE "${object}")
    add_dependencies(${target} clrheap_object)
    target_link_libraries(${target} PUBLIC Threads::Threads)
endfunction()

# Threads run our exit hook long after a dlclose, so whatever holds the code must stay mapped.
function(clrheap_fill_shared target)
    clrheap_add_object(${target})
    target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:-z,relro,-z,now -Wl,--as-needed)
endfunction()

function(clrheap_fill_static target)
    clrheap_add_object(${target})
    target_link_options(${target} INTERFACE LINKER:-z,nodelete)
endfunction()
