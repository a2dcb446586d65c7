# Gives find_package(clrheap) the targets clrheap::clrheap (shared, unless none was built) and clrheap::static.

if(NOT WIN32 AND NOT APPLE)
    include(CMakeFindDependencyMacro)
    find_dependency(Threads)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/clrheapTargets.cmake")
if(NOT TARGET clrheap::clrheap)
    add_library(clrheap::clrheap INTERFACE IMPORTED)
    set_target_properties(clrheap::clrheap PROPERTIES INTERFACE_LINK_LIBRARIES clrheap::static)
endif()
