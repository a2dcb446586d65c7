# Makes clrheap::clrheap (shared) and clrheap::static from what cargo built, and lists them in `clrheap_libraries`.
# Without CLRHEAP_SHARED, both names stand for the static one.

include(GNUInstallDirs)

# The exports are the functions that the header declares, and the two that .NET looks for.
set(header "${PROJECT_SOURCE_DIR}/include/clrheap.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
file(STRINGS "${header}" declarations REGEX "^[A-Za-z]")
string(REGEX MATCHALL "[A-Za-z0-9_]+\\(" exports "${declarations}")
list(TRANSFORM exports REPLACE "\\(" "")
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
    list(APPEND exports GC_Initialize GC_VersionInfo)
endif()

# Each of these files sets `clrheap_system_libraries`, which Rust's standard library needs (see `rustc --print
# native-static-libs`), and the flags for pkg-config. It defines clrheap_fill_shared and clrheap_fill_static, which put
# the code into a target.
if(WIN32)
    include("${CMAKE_CURRENT_LIST_DIR}/systems/Windows.cmake")
elseif(APPLE)
    include("${CMAKE_CURRENT_LIST_DIR}/systems/macOS.cmake")
else()
    include("${CMAKE_CURRENT_LIST_DIR}/systems/Linux.cmake")
endif()

function(clrheap_add_library target kind name)
    add_library(${target} ${kind})
    add_library(clrheap::${name} ALIAS ${target})
    add_dependencies(${target} clrheap_cargo)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME clrheap EXPORT_NAME ${name} LINKER_LANGUAGE C)
    target_include_directories(${target} INTERFACE
        "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
    string(TOLOWER clrheap_fill_${kind} fill)
    cmake_language(CALL ${fill} ${target})
    target_link_libraries(${target} PRIVATE ${clrheap_system_libraries})
endfunction()

clrheap_add_library(clrheap_static STATIC static)
set(clrheap_libraries clrheap_static)
if(CLRHEAP_SHARED)
    clrheap_add_library(clrheap SHARED clrheap)
    set_target_properties(clrheap PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
    list(PREPEND clrheap_libraries clrheap)
else()
    add_library(clrheap::clrheap ALIAS clrheap_static)
endif()
