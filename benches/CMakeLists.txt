# The workloads as tests: each must give its checksum. Timing is for `make bench`.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# The arguments after `source` choose its workloads.
function(add_workloads program source)
    add_executable(${program} ${source})
    target_compile_definitions(${program} PRIVATE ADAPTER="adapter_clrheap.h")
    target_compile_options(${program} PRIVATE -fno-strict-aliasing)
    target_include_directories(${program} PRIVATE .)
    target_link_libraries(${program} PRIVATE clrheap::clrheap clrheap_warnings)
    add_test(NAME ${program}.checksums
        COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/run.py"
                --peers --add clrheap=./${program} --runs 1 ${ARGN})
endfunction()

add_workloads(workloads c/workloads.c --sections suite)
add_workloads(shapes extra/shapes.c --sections shapes)
add_workloads(stalls extra/stalls.c --workloads cache-1x)
add_workloads(exports extra/exports.c --sections exports)
add_workloads(scaling extra/scaling.c --workloads live-1x)

add_executable(floor extra/floor.c)
target_link_libraries(floor PRIVATE clrheap_warnings)
add_test(NAME benches.floor COMMAND floor 1000 20)
add_test(NAME benches.pauses
    COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/run.py"
            --peers --add clrheap=./workloads --runs 1 --sections pauses --workloads buffers-uninit)
add_test(NAME benches.runner COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/test_runner.py")

add_executable(service_load extra/service/load.c)
target_link_libraries(service_load PRIVATE clrheap_warnings)
add_test(NAME benches.service
    COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/test_service.py"
            "${clrheap_output}/libclrheap.so" $<TARGET_FILE:service_load>)
