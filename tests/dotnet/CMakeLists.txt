# The real runtime on this collector. Without `dotnet` on PATH these are skipped, or fail if REQUIRE_DOTNET is set.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# The name is that of a module, and after a dot that of an older release to run it on.
function(add_dotnet_test name)
    string(REPLACE "." ";" arguments ${name})
    list(POP_FRONT arguments module)
    add_test(NAME dotnet.${name} COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/harness.py" ${module})
    set_tests_properties(dotnet.${name} PROPERTIES ${ARGN} SKIP_RETURN_CODE 77 TIMEOUT 900
        ENVIRONMENT "RELEASE=${arguments};LIBCLRHEAP=${clrheap_output}/libclrheap.so;PROGRAMS_BUILD=${CMAKE_CURRENT_BINARY_DIR}")
endfunction()

add_dotnet_test(programs FIXTURES_SETUP dotnet_programs)
foreach(name tables semantics settings compiler web_server stress pauses diagnostics workloads heap_dump trace profiler)
    add_dotnet_test(${name} FIXTURES_REQUIRED dotnet_programs)
endforeach()

foreach(release 8 9)
    add_dotnet_test(programs.${release} FIXTURES_SETUP dotnet_programs_${release})
    foreach(name semantics diagnostics heap_dump trace profiler)
        add_dotnet_test(${name}.${release} FIXTURES_REQUIRED dotnet_programs_${release})
    endforeach()
endforeach()

if(CLRHEAP_INSTALL AND PROJECT_IS_TOP_LEVEL)
    add_dotnet_test(package)
    set_property(TEST dotnet.package APPEND PROPERTY ENVIRONMENT
        "PROJECT_BUILD=${PROJECT_BINARY_DIR}" "VERSION=${PROJECT_VERSION}" "CMAKE=${CMAKE_COMMAND}")
endif()
