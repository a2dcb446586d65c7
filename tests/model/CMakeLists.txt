# The model test: see README.md. The interpreter is a library, so that a fuzzer can call ModelRun.
find_package(Threads REQUIRED)

add_library(model_machine STATIC actors.cpp allocate.cpp arrays.cpp blocks.cpp compare.cpp graph.cpp
    inspection.cpp lifetimes.cpp machine.cpp mark.cpp race.cpp settings.cpp shadow.cpp slots.cpp steering.cpp
    sweeping.cpp types.cpp world.cpp "${PROJECT_SOURCE_DIR}/c-tests/harness/contexts.c")
target_link_libraries(model_machine PUBLIC clrheap::clrheap clrheap_warnings Threads::Threads)
# Most of the time for each file goes into the standard headers.
set_target_properties(model_machine PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 9)

add_executable(model main.cpp shrink.cpp systems/$<IF:$<BOOL:${WIN32}>,windows,posix>.cpp)
target_link_libraries(model PRIVATE model_machine)
add_custom_target(model_tests DEPENDS model)

set(seeds_each 100)
foreach(part RANGE 3)
    math(EXPR first "1 + ${part} * ${seeds_each}")
    add_test(NAME model.seeds_from_${first} COMMAND model seeds ${first} ${seeds_each})
endforeach()
