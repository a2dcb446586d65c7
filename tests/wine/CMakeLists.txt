# What programs need to run under Wine. It is never installed.
add_library(bcryptprimitives SHARED bcryptprimitives.c)
set_target_properties(bcryptprimitives PROPERTIES PREFIX "" RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_link_libraries(bcryptprimitives PRIVATE clrheap_warnings)
add_dependencies(clrheap_static bcryptprimitives)
add_dependencies(clrheap bcryptprimitives)
