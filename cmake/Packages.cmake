# The binary packages: the one for .NET, and from `cpack` the installed tree as a .tar.gz and as a .deb.

include("${CMAKE_CURRENT_LIST_DIR}/NuGet.cmake")

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME "clrheap-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_CONTACT "The clrheap project")
set(CPACK_PACKAGE_DESCRIPTION "A moving, generational garbage collector with a C ABI, which .NET 8, 9 and 10 can also load.
This package has the shared and static libraries, the headers, and the files for pkg-config and CMake.")
set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

# Debian keeps libraries in a folder for each architecture. The files for pkg-config and CMake count the levels up to
# the prefix, so that tree has rules of its own, which only the .deb asks for.
cmake_path(APPEND multiarch_dir lib ${CMAKE_LIBRARY_ARCHITECTURE})
clrheap_install(clrheap_deb "${multiarch_dir}" COMPONENT deb EXCLUDE_FROM_ALL)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL deb)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# Older versions of CPack ask for ldconfig only if a library is in /usr/lib itself.
file(CONFIGURE OUTPUT deb/triggers CONTENT "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${PROJECT_BINARY_DIR}/deb/triggers")

# Or cpack would first build every test.
set(CMAKE_SKIP_INSTALL_ALL_DEPENDENCY ${CLRHEAP_BUILD_TESTS})

include(CPack)
