# What `cmake --install` gives. No installed file names the prefix, so the tree can be moved.

include(CMakePackageConfigHelpers)
write_basic_package_version_file(clrheapConfigVersion.cmake COMPATIBILITY SameMajorVersion)

# pkg-config has no way to choose the archive when both libraries are there, so that gets a file of its own.
function(clrheap_write_pkg_config folder libdir name libs private_libs)
    cmake_path(ABSOLUTE_PATH libdir BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
    cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_INCLUDEDIR BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" OUTPUT_VARIABLE headers)
    file(RELATIVE_PATH includedir "${libdir}/pkgconfig" "${headers}")
    configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/clrheap.pc.in" "${folder}/${name}.pc" @ONLY)
endfunction()

# The rules for a tree with its libraries in `libdir`. Further arguments go to each rule.
function(clrheap_install tree libdir)
    set(package_dir "${libdir}/cmake/clrheap")
    set(doc_dir "${CMAKE_INSTALL_DATAROOTDIR}/doc/clrheap")
    install(TARGETS ${clrheap_libraries} EXPORT ${tree} RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}" ${ARGN}
            LIBRARY DESTINATION "${libdir}" ${ARGN} ARCHIVE DESTINATION "${libdir}" ${ARGN})
    install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/" TYPE INCLUDE ${ARGN})
    install(FILES "${PROJECT_SOURCE_DIR}/LICENSE" DESTINATION "${doc_dir}" RENAME copyright ${ARGN})
    install(FILES ${clrheap_notices} DESTINATION "${doc_dir}" ${ARGN})

    install(EXPORT ${tree} NAMESPACE clrheap:: FILE clrheapTargets.cmake DESTINATION "${package_dir}" ${ARGN})
    install(FILES "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/clrheapConfig.cmake"
            "${PROJECT_BINARY_DIR}/clrheapConfigVersion.cmake" DESTINATION "${package_dir}" ${ARGN})

    list(TRANSFORM clrheap_system_libraries PREPEND -l OUTPUT_VARIABLE system_flags)
    string(JOIN " " system_flags ${clrheap_pkg_config_flags} ${system_flags})
    set(static_flags "${clrheap_pkg_config_archive} ${system_flags}")
    set(folder "${PROJECT_BINARY_DIR}/pkgconfig/${tree}")
    if(CLRHEAP_SHARED)
        clrheap_write_pkg_config("${folder}" "${libdir}" clrheap -lclrheap "${system_flags}")
    else()
        clrheap_write_pkg_config("${folder}" "${libdir}" clrheap "${static_flags}" "")
    endif()
    clrheap_write_pkg_config("${folder}" "${libdir}" clrheap-static "${static_flags}" "")
    install(FILES "${folder}/clrheap.pc" "${folder}/clrheap-static.pc" DESTINATION "${libdir}/pkgconfig" ${ARGN})
endfunction()

clrheap_install(clrheap "${CMAKE_INSTALL_LIBDIR}")
