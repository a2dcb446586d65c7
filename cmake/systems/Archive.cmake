# For the systems where cargo's archive is used as it is.

# CMake wants a source in each library. This one is compiled again whenever the archive changes.
set(placeholder "${PROJECT_BINARY_DIR}/placeholder.c")
file(CONFIGURE OUTPUT "${placeholder}" CONTENT "typedef int placeholder;\n")
set_source_files_properties("${placeholder}" PROPERTIES OBJECT_DEPENDS "${clrheap_archive}")

function(clrheap_copy_archive target)
    target_sources(${target} PRIVATE "${placeholder}")
    add_custom_command(TARGET ${target} POST_BUILD
        COMMAND "${CMAKE_COMMAND}" -E copy "${clrheap_archive}" "$<TARGET_FILE:${target}>" VERBATIM)
endfunction()
